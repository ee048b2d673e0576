"""The runs and the files behind stock asv's commands."""

import signal
from dataclasses import replace
from pathlib import Path

from trainbisect.commands.sweep_plan import why_missing
from trainbisect.config.machine import this_machine
from trainbisect.experiment.ends import require_usable
from trainbisect.experiment.opening import open_experiment
from trainbisect.store.asv.writer import ResultWriter
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.options import Target
from trainbisect.values.results import Unreadable
from trainbisect.values.revision import Revision
from trainbisect.workloads.benchmarks.series import ENVIRONMENT_NAME, PYTHON, Configuration


class _Silent:
    """asv shows a benchmark's output only once it has ended, when progress is of no use."""

    def say(self, message: str) -> None: ...

    def searching(self, metric: str, phase: str, suspects: int, runs_left: int) -> None: ...

    def measuring(self, revision: Revision) -> None: ...

    def measured(self, revision: Revision, measurement: Measurement, reused: bool) -> None: ...


def measure_commit(commit: str, configuration: Configuration, target: Target) -> Measurement:
    if reason := why_missing(configuration):
        return Measurement(commit, "", {}, Failure(FailureKind.UNAVAILABLE, reason))
    # That is how asv passes on Ctrl-C. As an exception, it lets the run's own processes be ended.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open_experiment(configuration.target(target), (), _Silent(), fresh=True) as experiment:
        revision = experiment.history.resolve(commit)
        experiment.plan(revision)
        measurement = experiment.measure(revision)
    if measurement.failure is not None and measurement.failure.kind is FailureKind.SETUP:
        require_usable(revision, measurement, ())
    return measurement


def set_aside_corrupt(results: Path, commit: str) -> list[Unreadable]:
    """asv does not write atomically, and stops at a file that it has itself left truncated."""
    found: list[Unreadable] = []
    for path in results.glob(f"*/{commit[:8]}-{ENVIRONMENT_NAME}.json"):
        machine = replace(this_machine(), name=path.parent.name)
        ResultWriter(results, machine, ENVIRONMENT_NAME, PYTHON, found.append).set_aside_corrupt(commit)
    return found
