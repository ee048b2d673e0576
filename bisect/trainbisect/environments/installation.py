"""An environment on disk: one of ours, made from a lock, or the user's own."""

import csv
import json
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name

from trainbisect.base.atomic import build_folder_once, write_file
from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import counted
from trainbisect.environments.interpreters import OLDEST_MINOR
from trainbisect.environments.locks import Lock
from trainbisect.environments.uv import Announce, Uv, refusal_means
from trainbisect.indexes.public import mark_if_public
from trainbisect.values.measurement import Environment

# The first distribution of a name on the path is the one that is imported.
_LISTS_PACKAGES = """
import json, platform
from importlib import metadata
found = [(d.metadata["Name"], d.version, d.read_text("direct_url.json")) for d in metadata.distributions()]
print("\\n" + json.dumps([platform.python_version(), [entry for entry in found if entry[0]][::-1]]))
"""


@dataclass(frozen=True)
class Installation:
    python: Path
    environment: Environment
    lock: Lock | None = None  # None for the user's own
    overlay: Path | None = None
    day: date | None = field(default=None, compare=False)  # no later release was considered for it


@dataclass(frozen=True)
class EnvironmentChoice:
    installation: Installation
    # Dependencies whose version here the revision would refuse at import. It is told these versions instead.
    waived: Mapping[str, str] = field(default_factory=dict)

    @property
    def environment(self) -> Environment:
        return self.installation.environment


def folder_for(folder: Path, lock: Lock) -> Path:
    return folder / digest(lock.text, lock.python)


def install(uv: Uv, folder: Path, lock: Lock, announce: Announce) -> Installation:
    def fill(options: tuple[str, ...], venv: Path) -> None:
        torch = f", torch {lock.pins['torch']} among them" if "torch" in lock.pins else ""
        announce(f"installing {counted(len(lock.pins), 'package')} for Python 3.{lock.minor}{torch}")
        advice = "check the free disk space, or pin a version that has a wheel with --with"
        with refusal_means("the dependencies cannot be installed", advice):
            uv.run("venv", "--no-project", "--allow-existing", "--python", lock.python, venv)
            if lock.text.strip():
                install_locked(uv, lock.text, venv, announce, "--python", venv / "bin" / "python", *options)
        _is_whole(venv)
        mark_if_public(venv, lock.text, uv.indexes)

    venv = folder_for(folder, lock)
    # The files are links to uv's cached ones, which the same damage has reached.
    for options in ((), ("--no-cache",)):
        python = build_folder_once(venv, partial(fill, options)) / "bin" / "python"
        found = _inspect(python)
        if found is not None and lock.pins.keys() <= found.packages.keys() and _is_whole(venv):
            _start_probe_in(venv)
            return Installation(python, found, lock)
        announce("a cached environment is damaged, and is made again")
        shutil.rmtree(venv, ignore_errors=True)
    raise SetupError(f"the environment in {venv} does not work", next_step="`trainbisect clean`, and run this again")


def _start_probe_in(venv: Path) -> None:
    """Add a .pth file that starts the probe even where a shell script has replaced PYTHONPATH."""
    line = "import os, sys; sys.path[:0] = [p for p in os.environ.get('TRAINBISECT_PATH', '').split(os.pathsep) "
    line += "if p and p not in sys.path]\n"
    for site in venv.glob("lib/*/site-packages"):
        if not (site / "trainbisect.pth").exists():
            write_file(site / "trainbisect.pth", line)


def _is_whole(venv: Path) -> bool:
    """Whether every installed file has its recorded size, but for those that another package overwrote."""
    odd = []
    for record in venv.glob("lib/*/site-packages/*.dist-info/RECORD"):
        site = str(record.parent.parent)
        for row in csv.reader(record.read_text(encoding="utf-8", errors="replace").splitlines()):
            if len(row) == 3 and row[2].isdigit() and not row[0].endswith(".pyc"):
                try:
                    if os.stat(f"{site}/{row[0]}").st_size != int(row[2]):
                        odd.append(row[0])
                except (OSError, ValueError):
                    odd.append(row[0])
    as_installed = venv / "overwritten.txt"
    if not as_installed.exists():
        write_file(as_installed, "\n".join(odd))
    return set(odd) <= set(as_installed.read_text(encoding="utf-8").splitlines())


def install_locked(uv: Uv, text: str, scratch: Path, announce: Announce, *options: str | Path) -> None:
    requirements = scratch / "requirements.txt"
    # == would also admit another index's 2.5.1+cpu, which the lock's hashes are not for.
    requirements.write_text(re.sub(r"(?m)^([\w.-]+)==", r"\1===", text))
    try:
        uv.run("pip", "install", "--no-deps", "--requirements", requirements, *options, announce=announce)
    finally:
        requirements.unlink()


def users_own(name: str, flag: str = "--python") -> Installation:
    # Not resolved: a virtual environment's python is a link to the one that lacks its packages.
    path = Path(os.path.abspath(os.path.expanduser(shutil.which(name) or name)))
    python = path / "bin" / "python" if path.is_dir() else path
    found = _inspect(python)
    if found is None:
        raise SetupError(
            f"{flag} {name} is not a working Python 3.{OLDEST_MINOR} or later",
            next_step="give the interpreter's path, such as --python .venv/bin/python",
        )
    return Installation(python, found)


def _inspect(python: Path) -> Environment | None:
    try:
        done = subprocess.run(
            [python, "-B", "-E", "-c", _LISTS_PACKAGES],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd="/",
            timeout=120,
        )
        version, distributions = json.loads(done.stdout.splitlines()[-1])
    except (OSError, ValueError, IndexError, TypeError, subprocess.TimeoutExpired):
        return None
    packages = {str(canonicalize_name(name)): str(release) for name, release, _ in distributions}
    origins = sorted(origin for _, _, origin in distributions if origin)  # one version may have several builds
    return Environment(digest(version, packages, origins), version, dict(sorted(packages.items())))
