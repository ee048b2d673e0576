"""Takes the secrets out of what a run gave, before any of it reaches the journal or the terminal."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from trainbisect.base.redaction import MASK, learn_variables, redact
from trainbisect.base.redaction.names import KEYWORD, looks_random
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Failure
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.records.redacted import redacted
from trainbisect.values.workload import Watchers

T = TypeVar("T")
_SMALLEST_PIN = 1000  # four digits
CREDENTIALS_WATCHER: Watchers = {"credentials": {"keyword": KEYWORD.pattern}}


def learn_secrets(events: ProbeEvents, output: Path, folders: Sequence[Path]) -> ProbeEvents:
    """Call this before anything of a run is read. Returns the events without those that hold secrets.

    `output` is all that the run printed, and `folders` are where it may have found a .env file.
    """
    for entry in events.of_kind("credentials"):
        learn_variables(entry["variables"])
    return ProbeEvents(tuple(entry for entry in events.entries if entry["kind"] != "credentials"))


def failure_without_secrets(read: Callable[[str], Failure | None], output: str, argv: Sequence[str]) -> Failure | None:
    """Reading cuts lines short and blanks out numbers, which would disguise a secret, so the words come from a second
    reading. What kind of failure it is comes from the first: a password may also be the name of a missing module.
    """
    failure = read(output)
    if failure is None or (hidden := redact(output, argv)) == output:
        return failure
    shown = read(hidden) or failure
    words = shown if shown.kind is failure.kind else failure
    return redacted(replace(failure, signature=words.signature, message=words.message, detail=shown.detail), argv)


def without_secrets(measurement: Measurement, argv: Sequence[str], wanted: Collection[str]) -> Measurement:
    """A script that prints its options, such as `db_password = 123456`, seems to print a metric."""
    secret = {name for name, value in measurement.metrics.items() if _is_secret(name, value, argv)} - set(wanted)

    def kept(by_metric: Mapping[str, T]) -> dict[str, T]:
        return {name: each for name, each in by_metric.items() if name not in secret}

    return replace(
        redacted(measurement, argv),
        metrics=kept(measurement.metrics),
        resolution=kept(measurement.resolution),
        units=redacted(kept(measurement.units), argv),
        origins={name: redact(origin, argv) for name, origin in kept(measurement.origins).items()},
        meanings={name: whole for name, whole in kept(measurement.meanings).items() if whole not in secret},
        aliases=tuple(name for name in measurement.aliases if name not in secret),
        printed=measurement.printed and tuple(name for name in measurement.printed if name not in secret),
    )


def _is_secret(name: str, value: float, argv: Sequence[str]) -> bool:
    """Narrower than for text, since a real metric that was dropped, such as secret_loss, would go unjudged."""
    if looks_random(name) and MASK in redact(name, argv):
        return True
    return value >= _SMALLEST_PIN and value % 1 == 0 and redact(f"{name}={value:.0f}", argv).endswith(MASK)
