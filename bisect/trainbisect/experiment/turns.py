"""Decides when runs are made in pairs that take turns, and makes one measurement of such a pair."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from trainbisect.base.formatting import counted
from trainbisect.experiment.selector import Side
from trainbisect.runner.nvml import SHARED
from trainbisect.runner.protection.isolation import allowed_by_variable
from trainbisect.runner.turns import CannotTakeTurns
from trainbisect.values.launch import TurnPlan
from trainbisect.values.measurement import BATCH_SIZE, PEAK_MEMORY, Measurement, Partner
from trainbisect.values.metric import is_varying_cost
from trainbisect.values.progress import Observer
from trainbisect.values.workload import Workload

# A run finds the CPU's caches cold after the other's turn, which must be little beside its own.
_LEAST_SECONDS_OF_A_TURN = 0.01
# An accelerator is drained after each turn. After each step, that would hide a change that adds such waits.
_LEAST_STEPS_ON_AN_ACCELERATOR = 10
# Sleeps and reads finish even in a process that is stopped, so a loader would catch up in the other's turn.
_MOST_SHARE_WAITED = 0.02
# For waits of any other kind: this share of a step, and of the wait itself, must not go missing in turns.
_MOST_SHARE_OF_A_STEP_HIDDEN, _MOST_SHARE_OF_A_WAIT_HIDDEN = 0.05, 0.25
_CATCHES_UP = "the steps wait for a loader, which would catch up during the other run's turn"
_LEAST_PATIENCE_SECONDS, _PATIENCE = 15.0, 4


@dataclass(frozen=True)
class PairPlan:
    turns: TurnPlan
    alone: Sequence[Measurement]  # the runs that it was made from, which those in turns must resemble


@dataclass(frozen=True)
class Pairing:
    """Asks for a run in turns with another."""

    partner: Side
    plan: PairPlan
    is_reference: bool = False  # as in Partner

    @property
    def key(self) -> tuple[object, ...]:
        """For the journal."""
        side = self.partner
        return "in turns", side.revision.id, side.choice.environment.key, side.choice.waived, self.is_reference


class Turns:
    """Once something has kept two runs apart, all further runs of the experiment are made in a row."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._obstacle = ""

    def plan(self, alone: Sequence[Measurement], workload: Workload) -> PairPlan | None:
        """From cold runs that had the machine to themselves, and whose steps were timed."""
        if workload.real_writes() or allowed_by_variable():
            self.give_up("two at once could write to the same file under --allow-write")
        elif any(map(_waits_for_a_loader, alone)):
            self.give_up(_CATCHES_UP)
        return None if self._obstacle else PairPlan(_plan(alone), alone)

    def give_up(self, obstacle: str) -> None:
        if not self._obstacle:
            self._obstacle = obstacle
            self._observer.say(f"runs are timed in a row, and not in turns: {obstacle}")

    @property
    def notes(self) -> list[str]:
        note = f"Runs were timed in a row, which is less precise than in turns: {self._obstacle}."
        return [note] if self._obstacle else []


def joined(own: Measurement, other: Measurement, pairing: Pairing, workload: Workload) -> Measurement:
    """The first run, less the costs that waiting falsifies. Its speeds are still raw: see levels.py."""
    speeds = {name: (own.metrics[name].value, other.metrics[name].value) for name in own.paced if name in other.paced}
    if not speeds or own.paced != other.paced:
        raise CannotTakeTurns("the steps of one of two runs at once could not be timed")
    for run in (own, other):
        _require_likeness(run, pairing.plan.alone)
    metrics = {
        name: each
        for name, each in own.metrics.items()
        if name in speeds or not is_varying_cost(workload.metric(name, each.unit))
    }
    partner = Partner(other.revision, other.environment, pairing.is_reference, speeds)
    disturbances = tuple(each for each in own.disturbances if each != SHARED)
    return replace(own, metrics=metrics, partner=partner, disturbances=disturbances)


def _require_likeness(run: Measurement, alone: Sequence[Measurement]) -> None:
    """A revision that has not run alone must be like one that has."""
    own = [each for each in alone if (each.revision, each.environment) == (run.revision, run.environment)]
    if _waits_for_a_loader(run) or any(_has_caught_up(run, each) for each in own):
        raise CannotTakeTurns(_CATCHES_UP)
    # Such as a script that halves its batch until it fits beside the other.
    if _size(run) not in map(_size, own or alone):
        raise CannotTakeTurns(f"a run made {_size(run)} in turns, and {_size((own or alone)[0])} alone")


def _size(run: Measurement) -> str:
    batch = run.facts.get(BATCH_SIZE)
    return counted(run.stepping.steps if run.stepping else 0, "step") + (f" of {batch} samples" if batch else "")


def _waits_for_a_loader(run: Measurement) -> bool:
    return run.stepping is not None and run.stepping.waited_seconds > _MOST_SHARE_WAITED * run.stepping.steady_seconds


def _has_caught_up(run: Measurement, alone: Measurement) -> bool:
    if not (run.stepping and (usual := alone.stepping)):
        return False
    hidden = usual.idle_seconds - run.stepping.idle_seconds
    step = usual.steady_seconds / usual.steady_steps
    return hidden > max(_MOST_SHARE_OF_A_STEP_HIDDEN * step, _MOST_SHARE_OF_A_WAIT_HIDDEN * usual.idle_seconds)


def _plan(alone: Sequence[Measurement]) -> TurnPlan:
    timed = [(run, run.stepping) for run in alone if run.stepping]
    step_seconds = statistics.median(each.steady_seconds / each.steady_steps for _, each in timed)
    least = 1 if all(each.on_cpu for _, each in timed) else _LEAST_STEPS_ON_AN_ACCELERATOR
    steps_per_turn = max(least, math.ceil(_LEAST_SECONDS_OF_A_TURN / step_seconds))
    longest = max(run.seconds - each.steady_seconds + steps_per_turn * each.longest_seconds for run, each in timed)
    return TurnPlan(
        steps=max(each.steps for _, each in timed),
        steps_per_turn=steps_per_turn,
        patience=_LEAST_PATIENCE_SECONDS + _PATIENCE * longest,
        memory_bytes=max(run.metrics[PEAK_MEMORY].value for run in alone),
    )
