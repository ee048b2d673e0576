import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.command_line import PROGRAM, trainbisect
from tests.end_to_end.harm import machine as machine_program
from trainbisect_probe.isolation import landlock

KERNELS = [(protection, user) for protection in ("mounts", "landlock") for user in ("root", "ordinary")]
ALL = [*KERNELS, ("python", "ordinary")]


def on(machines):
    return pytest.mark.parametrize("machine", machines, indirect=True, ids="-".join)


@dataclass
class Machine:
    protection: str
    user: str
    home: Path  # all that is in it is the user's

    @property
    def program(self):
        return (*self.wrapper, *PROGRAM)

    @property
    def wrapper(self):
        """It also hands the user whatever the test has made so far."""
        if self.user == "ordinary" and os.geteuid() == 0:
            owner = f"{machine_program.ORDINARY}:{machine_program.ORDINARY}"
            subprocess.run(["chown", "-hR", owner, self.home], check=True)
        return (sys.executable, machine_program.__file__, self.protection, self.user, str(self.home))

    def run(self, *arguments, **options):
        return trainbisect(*arguments, program=self.program, **options)


@pytest.fixture
def machine(request, tmp_path, own_cache, monkeypatch):
    protection, user = request.param
    if sys.platform != "linux":
        pytest.skip("it needs Linux")
    if user == "root" and os.geteuid() != 0:
        pytest.skip("it needs root")
    if protection == "landlock" and not landlock.version():
        pytest.skip("this kernel has no Landlock")
    needs_mounts = protection == "mounts" or (user == "ordinary" and os.geteuid() == 0)
    if needs_mounts and subprocess.run(["unshare", "-Urm", "true"], capture_output=True).returncode:
        pytest.skip("this machine forbids mounts")
    for name, folder in (("HOME", "home"), ("TMPDIR", "tmp")):
        (tmp_path / folder).mkdir()
        monkeypatch.setenv(name, str(tmp_path / folder))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("TRAINBISECT_JOURNAL", str(tmp_path / "journal"))
    monkeypatch.delenv("TRAINBISECT_ALLOW_WRITE")
    return Machine(protection, user, tmp_path)


def contents(folder):
    """All that a user could notice about the files in it."""

    def state(path):
        status = path.lstat()
        content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        return status.st_mode, status.st_mtime_ns, status.st_nlink, content

    return {str(path.relative_to(folder)): state(path) for path in (folder, *folder.rglob("*"))}
