"""The runs and the files behind stock asv's commands."""

import signal
from dataclasses import replace
from pathlib import Path

from trainbisect.commands.sweep.plan import why_missing
from trainbisect.config.machine import this_machine
from trainbisect.experiment.ends import require_usable
from trainbisect.experiment.opening import open_experiment
from trainbisect.store.asv.writer import ResultWriter
from trainbisect.values.budget import Budget
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.options import Options
from trainbisect.values.progress import Observer
from trainbisect.values.results import ENVIRONMENT_NAME, PYTHON, Unreadable
from trainbisect.values.workload import Configuration
from trainbisect.workloads.families import BuiltInFamily


def measure_commit(commit: str, configuration: Configuration, options: Options) -> Measurement:
    if reason := why_missing(BuiltInFamily(configuration.bench), configuration):
        return Measurement(commit, "", {}, Failure.unavailable(reason))
    # That is how asv passes on Ctrl-C. As an exception, it lets the run's own processes be ended.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # No progress is shown: asv prints a benchmark's output only once it has ended.
    with open_experiment(options, Budget(), Observer()) as experiment:
        revision = experiment.history.resolve(commit)
        experiment.plan(revision)
        measurement = experiment.measure(revision)
    if measurement.failure is not None and measurement.failure.kind is FailureKind.SETUP:
        require_usable(revision, measurement)
    return measurement


def set_aside_corrupt(results: Path, commit: str) -> list[Unreadable]:
    """Move away a commit's corrupt files: asv can leave one truncated, and then stops whenever it reads it."""
    found: list[Unreadable] = []
    for path in results.glob(f"*/{commit[:8]}-{ENVIRONMENT_NAME}.json"):
        machine = replace(this_machine(), name=path.parent.name)
        ResultWriter(results, machine, ENVIRONMENT_NAME, PYTHON, found.append).set_aside_corrupt(commit)
    return found
