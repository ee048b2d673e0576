"""A small project whose `toy.VALUE` a script prints, for tests that need no torch."""

import os
import shutil
import sys

import pytest

from tests.command_line import trainbisect
from tests.repos import Repo

SCRIPT = "import toy\nprint('loss =', toy.VALUE)\n"
# Begins a script that makes up a noisy value. The run's number seeds it, so that a test sees the same noise each time.
SEEDED = """\
import os, random, toy
with open(os.environ['TRAINBISECT_JOURNAL'] + '/runs', 'a') as runs:
    random.seed(runs.tell()); runs.write('.')
"""
LOSS = ("--metric", "loss", "--", "python", "bench.py")


class Toy(Repo):
    def __init__(self, path):
        super().__init__(path)
        self.start = self.value(1.0, "Start")

    def code(self, text, subject="Change the code", **options):
        return self.commit(subject, {"toy/__init__.py": text + "\n"}, **options)

    def value(self, value, subject="Change the value"):
        return self.code(f"VALUE = {value}", subject)

    def step(self, value=2.5, before=10, after=10):
        """A change among other commits."""
        self.filler(before)
        culprit = self.value(value)
        self.filler(after)
        return culprit

    @property
    def range(self):
        return (f"{self.start}..main", "--repo", self.path)


@pytest.fixture(scope="session")
def toy_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def desk(tmp_path, toy_cache, monkeypatch):
    """The user's folder, with their script. Toys stay out of the cache that holds the large environments."""
    folder = tmp_path / "desk"
    folder.mkdir()
    (folder / "bench.py").write_text(SCRIPT)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TRAINBISECT_CACHE", str(toy_cache))
    return folder


@pytest.fixture(scope="session")
def primed_cache(tmp_path_factory):
    """Only what every first command works out: the bytecode of Python and of the probe, and which Pythons there are."""
    folder = tmp_path_factory.mktemp("primed")
    variables = {"TRAINBISECT_CACHE": str(folder / "cache"), "TRAINBISECT_JOURNAL": str(folder / "journal")}
    toy = Toy(folder / "toy")
    for environment in ((), ("--python", sys.executable)):
        arguments = ("metrics", "main", "--repo", toy, *environment, "--", "python", "-c", SCRIPT)
        done = trainbisect(*arguments, cwd=folder, variables=variables)
        assert done.returncode == 0, done.stderr
    for entry in (folder / "cache/trainbisect").iterdir():
        if entry.is_dir() and entry.name not in ("bytecode", "uv"):
            shutil.rmtree(entry)
    return folder / "cache"


@pytest.fixture
def own_cache(desk, tmp_path, primed_cache, monkeypatch):
    """A cache that no other test uses. It has no environment, download, source or log yet."""
    shutil.copytree(primed_cache, tmp_path / "cache", symlinks=True)
    monkeypatch.setenv("TRAINBISECT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/trainbisect"


@pytest.fixture
def writable(tmp_path, monkeypatch):
    """For scripts that count their runs, or signal the test, through files in the test's folder."""
    monkeypatch.setenv("TRAINBISECT_ALLOW_WRITE", f"{os.environ['TRAINBISECT_ALLOW_WRITE']},{tmp_path}")


@pytest.fixture
def toy(tmp_path, desk):
    return Toy(tmp_path / "toy")
