"""Reads what the released versions wrote, and compares with it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.repos import CHECKOUT

COMMIT, LATER_COMMIT = "592f3ff", "1ebce67"
FIXTURES = Path(__file__).parent / "released"
LATER_FIXTURES = Path(__file__).parent / f"released_{LATER_COMMIT}"


def released(name, folder=FIXTURES):
    return json.loads((folder / name).read_text(encoding="utf-8"))


def program_of(commit, folder):
    """Unpacks a released commit into the folder, and returns the command that runs it."""
    archive = subprocess.run(["git", "archive", commit, "bisect", "benchmarks"], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout does not have the released commit, {commit}")
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    # Not through PYTHONPATH, since other variables would mean another journal.
    start = f"import sys; sys.path.insert(0, {str(folder / 'bisect')!r}); import trainbisect.__main__"
    return sys.executable, "-c", start


def assert_holds(new, old, place="the top"):
    """Everything in `old` is in `new`, unchanged. Objects may have gained fields."""
    if isinstance(old, dict):
        assert isinstance(new, dict), place
        assert old.keys() <= new.keys(), f"{place} has lost {old.keys() - new.keys()}"
        for key, item in old.items():
            assert_holds(new[key], item, f"{place} > {key}")
    elif isinstance(old, list):
        assert isinstance(new, list), place
        assert len(new) == len(old), place
        for index, item in enumerate(old):
            assert_holds(new[index], item, f"{place} > {index}")
    else:
        assert (new, type(new)) == (old, type(old)), place


def with_new_series(benchmarks, *endings):
    """The released benchmarks.json, where the metrics with these endings have a new meaning, as CHANGELOG.md says."""
    renewed = (name for name in benchmarks if name.endswith(endings))
    return benchmarks | {name: benchmarks[name] | {"version": f"{benchmarks[name]['version']}+m2"} for name in renewed}
