"""Which revisions and configurations a sweep covers."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass

from trainbisect.base.errors import SetupError
from trainbisect.environments import xla
from trainbisect.values.revision import History, Revision
from trainbisect.workloads.benchmarks.series import Configuration, group_of


@dataclass(frozen=True)
class Task:
    """One run. No task depends on another."""

    revision: Revision
    configuration: Configuration


def configurations(benches: Sequence[str], named: dict[str, tuple[str, ...]]) -> list[Configuration]:
    """Each benchmark in every combination of its parameters, within the values that are named for any of them."""
    declared = {bench: group_of(bench).params for bench in benches}
    chosen = [
        configuration
        for bench, params in declared.items()
        for configuration in (Configuration(bench, *values) for values in itertools.product(*params.values()))
        if all(value in (named.get(flag) or [value]) for flag, value in configuration.params.items())
    ]
    for flag, values in named.items():
        known = dict.fromkeys(value for params in declared.values() for value in params.get(flag, ()))
        for value in values:
            if value not in known:
                raise SetupError(
                    f"there is no {flag} {value!r} in {', '.join(declared)}",
                    next_step=f"--{flag} with one of {', '.join(known)}" if known else f"leave out --{flag}",
                )
    for bench, params in declared.items():
        if not any(configuration.bench == bench for configuration in chosen):
            raise SetupError(
                f"{bench} has none of these configurations",
                *(f"its {flag}s are: {', '.join(values)}" for flag, values in params.items()),
                next_step=f"a command of its own for {bench}",
            )
    return chosen


def why_missing(configuration: Configuration) -> str | None:
    """As far as that is known before gigabytes are installed."""
    if configuration.device.startswith("xla"):
        try:
            xla.require_wheels()
        except SetupError as error:
            return error.cause
    return configuration.benchmark.missing_device


def revisions(history: History, spans: Sequence[tuple[str, ...]], steps: int | None) -> list[Revision]:
    """Oldest first. A span is one revision, or the two ends of a range."""
    lines = [spread(history.between(*span), steps) if len(span) > 1 else [history.resolve(*span)] for span in spans]
    return sorted({revision.id: revision for line in lines for revision in line}.values(), key=lambda each: each.date)


def spread(line: Sequence[Revision], steps: int | None) -> list[Revision]:
    """At even distances, with both ends; a single step is the newest."""
    if steps is None or steps >= len(line):
        return list(line)
    if steps == 1:
        return [line[-1]]
    return [line[round(step * (len(line) - 1) / (steps - 1))] for step in range(steps)]


def tasks(line: Sequence[Revision], chosen: Sequence[Configuration]) -> list[Task]:
    """The ends come first, where a fault in the set-up is an error and shows soonest.

    The rest is shuffled. In history order, an hour in which the machine was busy would look like a regression.
    """
    inner = list(line[1:-1])
    random.Random(0).shuffle(inner)
    ordered = {revision.id: revision for revision in (line[-1], line[0], *inner)}.values()
    return [Task(revision, configuration) for revision in ordered for configuration in chosen]
