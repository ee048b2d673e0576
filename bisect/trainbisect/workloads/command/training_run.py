"""What the probe saw of a user's training, with its ranks joined."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trainbisect.values.probe_events import ProbeEvents
from trainbisect.workloads.command.pace import Pace, pace_of

STEP_LOSS = "step_loss"  # the loss that the probe saw, also where the script prints a `loss` for that step


@dataclass(frozen=True)
class TrainingRun:
    by_trainer: bool  # or else by the script's own loop, accelerate or Lightning
    last_step: int
    steps: int  # fewer than that where it resumed from a checkpoint
    planned_steps: int | None
    losses: Mapping[int, float]  # by global step, averaged over the ranks as the Trainer does
    logs: Mapping[int, Mapping[str, float]]  # what the Trainer logged, by global step
    pace: Pace
    loss_scale: float | None
    fp16: bool
    stopped: bool  # by the probe
    sequence_first: bool  # the first dimension of the model's input may not be the batch

    def series(self, name: str) -> Mapping[int, float]:
        logged = {step: log[name] for step, log in self.logs.items() if name in log}
        return self.losses if name == "loss" or (name == STEP_LOSS and not logged) else logged

    def yields_to_print(self, metric: str) -> bool:
        """Whether the script's own line for that step comes first. It may count its steps from 0."""
        return not self.by_trainer and metric.startswith(("loss@", f"{STEP_LOSS}@"))

    @property
    def broken_steps(self) -> list[int]:
        return [step for step, loss in self.losses.items() if not math.isfinite(loss)]

    @property
    def hidden_nans(self) -> list[str]:
        """The logged losses that cover a step with no finite loss, which the Trainer counts as 0 or as an average."""
        broken = self.broken_steps
        logged = [0, *(step for step, log in self.logs.items() if "loss" in log)]
        in_last_log = len(logged) > 1 and any(logged[-2] < step <= logged[-1] for step in broken)
        return ["train_loss", *(["loss"] if in_last_log else [])] if broken and self.by_trainer else []


def last_training(events: ProbeEvents) -> TrainingRun | None:
    """The script's last call of `train`, just as its last printed value is the one that counts; or its own loop."""
    entries = events.of_kind("training") or events.of_kind("loop")
    if not entries:
        return None
    by_rank = {entry["rank"]: entry for entry in entries if entry["world"] == entries[-1]["world"]}
    ranks = [by_rank[rank] for rank in sorted(by_rank)]
    first, losses = ranks[0], [dict(rank["losses"]) for rank in ranks]
    by_trainer = first["kind"] == "training"
    return TrainingRun(
        by_trainer=by_trainer,
        last_step=max(first["steps"], default=0),
        steps=len(set(first["steps"])),
        planned_steps=first.get("total"),
        losses={step: mean([each[step] for each in losses if step in each]) for step in losses[0]},
        logs=dict(first["logs"]),
        pace=pace_of(ranks, first_is_whole=by_trainer),
        loss_scale=first["loss_scale"],
        fp16=first["fp16"],
        stopped=first["stopped"],
        sequence_first=first.get("sequence_first", False),
    )


def mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)  # statistics.fmean raises where there are infinities of both signs
