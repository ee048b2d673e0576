"""Which revisions and configurations a sweep covers."""

import itertools
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trainbisect.base.errors import SetupError
from trainbisect.environments import xla
from trainbisect.values.environment import XLA_DEVICES
from trainbisect.values.history import History
from trainbisect.values.metric import Failure
from trainbisect.values.options import PARAMS_WITH_FLAGS
from trainbisect.values.records.sweep import TaskReport, TaskStatus
from trainbisect.values.revision import Revision
from trainbisect.values.workload import Configuration
from trainbisect.workloads.families import BenchmarkFamily


@dataclass(frozen=True)
class Task:
    revision: Revision
    configuration: Configuration

    def report(self, status: TaskStatus, reason: str = "", failure: Failure | None = None) -> TaskReport:
        return TaskReport(self.revision, self.configuration, status, reason, failure)


def configurations(families: Mapping[str, BenchmarkFamily], named: Mapping[str, Sequence[str]]) -> list[Configuration]:
    """Each benchmark in every combination of its parameters, within the values that are named for any of them."""
    declared = {bench: family.group().params for bench, family in families.items()}
    chosen = [
        configuration
        for bench, params in declared.items()
        for values in itertools.product(*params.values())
        for configuration in [Configuration(bench, dict(zip(params, values, strict=True)))]
        if all(value in (named.get(flag) or [value]) for flag, value in configuration.params.items())
    ]
    for flag, values in named.items():
        known = dict.fromkeys(value for params in declared.values() for value in params.get(flag, ()))
        for value in values:
            if value not in known:
                raise SetupError(
                    f"there is no {flag} {value!r} in {', '.join(declared)}",
                    next_step=f"{flag_of(flag)} with one of {', '.join(known)}"
                    if known
                    else f"leave out {flag_of(flag)}",
                )
    for bench, params in declared.items():
        if not any(configuration.bench == bench for configuration in chosen):
            raise SetupError(
                f"{bench} has none of these configurations",
                *(f"its {flag}s are: {', '.join(values)}" for flag, values in params.items()),
                next_step=f"a command of its own for {bench}",
            )
    return chosen


def flag_of(param: str) -> str:
    return f"--{param}" if param in PARAMS_WITH_FLAGS else f"--param {param}"


def why_missing(family: BenchmarkFamily, configuration: Configuration) -> str | None:
    """Why this machine cannot run it, as far as that is known before gigabytes are installed."""
    if family.workload(configuration).environment.device in XLA_DEVICES:
        try:
            xla.require_wheels()
        except SetupError as error:
            return error.cause
    return family.missing_device(configuration)


def revisions_in(history: History, spans: Sequence[tuple[str, ...]], steps: int | None) -> list[Revision]:
    """Oldest first. A span is one revision, or the two ends of a range."""
    ranges = [spread(history.between(*span), steps) if len(span) > 1 else [history.resolve(*span)] for span in spans]
    found = {revision.id: revision for revisions in ranges for revision in revisions}.values()
    return sorted(found, key=lambda each: each.version or each.date)


def spread(revisions: Sequence[Revision], steps: int | None) -> list[Revision]:
    """Take `steps` revisions at even distances, with both ends. A single one is the newest."""
    if steps is None or steps >= len(revisions):
        return list(revisions)
    if steps == 1:
        return [revisions[-1]]
    return [revisions[round(step * (len(revisions) - 1) / (steps - 1))] for step in range(steps)]


def tasks(revisions: Sequence[Revision], chosen: Sequence[Configuration]) -> list[Task]:
    """The ends come first, where a fault in the set-up is an error and shows soonest.

    The rest is shuffled. In history order, an hour in which the machine was busy would look like a regression.
    """
    inner = list(revisions[1:-1])
    random.Random(0).shuffle(inner)
    ordered = {revision.id: revision for revision in (revisions[-1], revisions[0], *inner)}.values()
    return [Task(revision, configuration) for revision in ordered for configuration in chosen]


def require_named(
    named: Mapping[str, Sequence[str]], missing: Mapping[Configuration, str | None], after_runs: bool = False
) -> None:
    """What was asked for by name must run somewhere, though not in every combination."""
    for flag, values in named.items():
        for value in values:
            reasons = [reason for configuration, reason in missing.items() if configuration.params.get(flag) == value]
            if all(reasons):
                other = f"other revisions or another {flag}" if after_runs else f"another {flag}"
                raise SetupError(
                    f"nothing can be measured with {flag_of(flag)} {value}",
                    *dict.fromkeys(filter(None, reasons)),
                    next_step=f"{other}, or leave out {flag_of(flag)} to skip what is missing",
                )
    if all(missing.values()):
        reasons = list(dict.fromkeys(missing.values()))
        raise SetupError("nothing can be measured here", *filter(None, reasons), next_step="another benchmark or range")
