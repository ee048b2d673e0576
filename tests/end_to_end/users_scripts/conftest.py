import json
from dataclasses import dataclass

import pytest

from tests.command_line import trainbisect
from tests.repos import write_files


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str

    @property
    def report(self):
        assert self.code != 2, self.stderr
        return json.loads(self.stdout)

    @property
    def culprits(self):
        return [change["revision"] for change in self.report["changes"]]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The user's folder, where the command runs."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    return folder


@pytest.fixture
def small_cache(toy_cache, monkeypatch):
    """Toys stay out of the cache that holds the large environments."""
    monkeypatch.setenv("TRAINBISECT_CACHE", str(toy_cache))


@pytest.fixture
def find(project):
    """Runs the real command line, after writing `files` to the user's folder."""

    def run(*arguments, files=None):
        write_files(project, files or {})
        done = trainbisect("find", "--json", "--no-explain", *arguments)
        print(done.stderr, done.stdout)  # shown with a failure, or by -rP
        assert "Traceback" not in done.stderr
        return Finished(done.returncode, done.stdout, done.stderr)

    return run
