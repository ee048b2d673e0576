"""What the probe saw of a user's Trainer, with its ranks joined."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trainbisect.base.codec import decode
from trainbisect.base.errors import SetupError
from trainbisect.values.probe_events import ProbeEvents


@dataclass(frozen=True)
class TrainingRun:
    losses: Mapping[int, float]  # by global step, averaged over the ranks as the Trainer does
    logs: Mapping[int, Mapping[str, float]]  # what the Trainer logged, by global step
    rates: tuple[float, ...]  # samples per second of each step after the warm-up
    warmed_up: bool
    loss_scale: float | None
    fp16: bool
    stopped: bool  # by --stop-after-steps

    def series(self, name: str) -> Mapping[int, float]:
        return self.losses if name == "loss" else {step: log[name] for step, log in self.logs.items() if name in log}

    @property
    def broken_steps(self) -> list[int]:
        return [step for step, loss in self.losses.items() if not math.isfinite(loss)]

    @property
    def hidden_nans(self) -> list[str]:
        """The logged losses that cover a step with no finite loss, which the Trainer counts as 0 or as an average."""
        broken = self.broken_steps
        logged = [0, *(step for step, log in self.logs.items() if "loss" in log)]
        in_last_log = len(logged) > 1 and any(logged[-2] < step <= logged[-1] for step in broken)
        return ["train_loss", *(["loss"] if in_last_log else [])] if broken else []


def last_training(events: ProbeEvents) -> TrainingRun | None:
    """The script's last call of `train`, just as its last printed value is the one that counts."""
    ranks = {entry["rank"]: entry for entry in events.of_kind("training")}
    if not ranks:
        return None
    first = ranks[min(ranks)]
    by_rank = [dict(ranks[rank]["losses"]) for rank in sorted(ranks)]
    losses = {step: mean([each[step] for each in by_rank if step in each]) for step in by_rank[0]}
    return decode(TrainingRun, {**first, "losses": losses, "logs": dict(first["logs"])})


def proved_ranks(events: ProbeEvents) -> int:
    """How many ranks a launcher started. Raises unless the probe ran, and so checked the imports, in them all."""
    started = [entry for entry in events.of_kind("process") if f"{entry['rank']}{entry['world']}".isdigit()]
    world = max((int(entry["world"]) for entry in started), default=0)
    if missing := sorted(set(range(world)) - {int(entry["rank"]) for entry in started}):
        raise SetupError(
            f"rank {missing[0]} of {world} cannot be shown to have run the revision under test",
            "it ran on another machine, or without this run's variables (python -I, -E and -S drop them)",
            next_step="start every rank on this machine, and let it inherit PYTHONPATH",
        )
    return world


def mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)  # statistics.fmean raises where there are infinities of both signs
