"""Keeps a metric to one kind of source throughout a search: what the script prints, or what the probe sees."""

from dataclasses import replace

from trainbisect.values.measurement import Measurement
from trainbisect.workloads.command.step_metrics import HOOKS
from trainbisect.workloads.command.training_run import STEP_LOSS


class FirstOrigin:
    """The two may count steps or samples differently, so the commit that begins to print one would be blamed."""

    def __init__(self) -> None:
        self._is_seen: dict[str, bool] = {}

    def kept(self, measurement: Measurement) -> Measurement:
        kinds = {name: origin in HOOKS for name, origin in measurement.origins.items() if name in measurement.metrics}
        mixed = [name for name, kind in kinds.items() if self._is_seen.setdefault(name, kind) != kind]
        if not mixed:
            return measurement
        metrics = {name: value for name, value in measurement.metrics.items() if name not in mixed}
        return replace(measurement, metrics=metrics, ambiguous={**measurement.ambiguous, **{m: _why(m) for m in mixed}})


def _why(name: str) -> str:
    advice = f"; {STEP_LOSS}{name.removeprefix('loss')} always comes from the loop" if name.startswith("loss@") else ""
    return f"{name} is printed by the script in one run, and comes from its training loop in another{advice}"
