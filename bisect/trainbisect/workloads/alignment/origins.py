"""Keeps a metric to one kind of source throughout a search: what the script prints, or what the probe sees."""

from dataclasses import replace

from trainbisect.values.measurement import Measurement
from trainbisect.workloads.command.step_metrics import HOOKS
from trainbisect.workloads.command.training_run import STEP_LOSS

_PRINTED = "printed"


def with_short_origins(run: Measurement) -> Measurement:
    """An origin that quotes the run's output is long and may hold a secret. Only its kind is kept."""
    quoting = {name: each for name, each in run.metrics.items() if each.origin and each.origin not in HOOKS}
    return replace(run, metrics={**run.metrics, **{name: replace(quoting[name], origin=_PRINTED) for name in quoting}})


class FirstOrigin:
    """The two may count steps or samples differently, so the commit that begins to print one would be blamed."""

    def __init__(self) -> None:
        self._is_seen: dict[str, bool] = {}

    def kept(self, measurement: Measurement) -> Measurement:
        is_seen = {name: each.origin in HOOKS for name, each in measurement.metrics.items() if each.origin}
        mixed = [name for name, seen in is_seen.items() if self._is_seen.setdefault(name, seen) != seen]
        return measurement.with_unread({name: _why(name) for name in mixed})


def _why(name: str) -> str:
    advice = f"; {STEP_LOSS}{name.removeprefix('loss')} always comes from the loop" if name.startswith("loss@") else ""
    return f"{name} is printed by the script in one run, and comes from its training loop in another{advice}"
