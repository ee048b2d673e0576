"""Histories of a library of one file, and one run of a command without a search."""

import sys
from pathlib import Path

from tests.repos import Repo
from trainbisect.experiment.opening import open_experiment
from trainbisect.values.options import Target


class Quiet:
    def __getattr__(self, name):
        return lambda *arguments, **named: None


def toy_history(path, *versions, environment=("--python", sys.executable)):
    """A commit for each text of toy/__init__.py. Returns the arguments that search it, and the commits."""
    repo = Repo(path)
    commits = [repo.commit(f"Version {index}", {"toy/__init__.py": text}) for index, text in enumerate(versions)]
    return [f"{commits[0]}..{commits[-1]}", "--repo", repo, *environment], commits


def measure_once(revision, *command, metrics=(), **options):
    with open_experiment(Target(command=command, **options), metrics, Quiet()) as experiment:
        resolved = experiment.history.resolve(revision)
        experiment.plan(resolved)
        measurement = experiment.measure(resolved)
    assert measurement.failure is None, f"{measurement.failure.signature}\n{measurement.failure.detail}"
    return measurement


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in Path(folder).rglob("*")}
