"""Histories of a library of one file, and one run of a command without a search."""

import sys
from pathlib import Path

from tests.experiments import experiment_with
from tests.repos import Repo


def toy_history(path, *versions, environment=("--python", sys.executable)):
    """A commit for each text of toy/__init__.py. Returns the arguments that search it, and the commits."""
    repo = Repo(path)
    commits = [repo.commit(f"Version {index}", {"toy/__init__.py": text}) for index, text in enumerate(versions)]
    return [f"{commits[0]}..{commits[-1]}", "--repo", repo, *environment], commits


def measure_once(revision, *command, metrics=(), **options):
    with experiment_with(command=command, metrics=tuple(metrics), **options) as experiment:
        resolved = experiment.history.resolve(revision)
        experiment.plan(resolved)
        measurement = experiment.measure(resolved)
    assert measurement.failure is None, f"{measurement.failure.signature}\n{measurement.failure.detail}"
    return measurement


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in Path(folder).rglob("*")}
