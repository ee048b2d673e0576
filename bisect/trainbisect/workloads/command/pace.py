"""How fast a training went once it had warmed up, from the probe's table of its updates."""

import math
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from trainbisect_probe.steps.clock import WARM_UP_STEPS


class BatchSource(Enum):
    LOADER = "loaded"  # the values are the columns of the probe's table
    MODEL = "fed"
    ARGUMENTS = "declared"


@dataclass(frozen=True)
class Stretch:
    """One step; or several, up to the turn of an optimizer that does not take part in each."""

    steps: int
    seconds: float
    samples: int  # over all ranks; 0 where none were seen
    tokens: int


@dataclass(frozen=True)
class Timing:
    each: tuple[float, ...]  # of each stretch
    overall: float  # all the work over all the time, so that a rare pause counts for as much as it costs


def _timing(ratios: Sequence[tuple[float, float]]) -> Timing:
    overall = sum(above for above, _ in ratios) / sum(below for _, below in ratios) if ratios else math.nan
    return Timing(tuple(above / below for above, below in ratios), overall)


@dataclass(frozen=True)
class Pace:
    stretches: tuple[Stretch, ...]
    source: BatchSource | None  # None where the batches could not be seen
    warmed_up: bool

    @property
    def step_seconds(self) -> Timing:
        return _timing([(each.seconds, each.steps) for each in self.stretches])

    @property
    def sample_rates(self) -> Timing:
        return _timing([(each.samples, each.seconds) for each in self.stretches if each.samples])

    @property
    def token_rates(self) -> Timing:
        return _timing([(each.tokens, each.seconds) for each in self.stretches if each.tokens])

    @property
    def batch_size(self) -> int | None:
        sizes = [round(each.samples / each.steps) for each in self.stretches if each.samples]
        return statistics.median_high(sizes) if sizes else None


def pace_of(ranks: Sequence[Mapping[str, Any]], first_is_whole: bool) -> Pace:
    """Timed by the first rank. A loop's first step is not whole, since it is noticed only at its backward pass."""
    first = ranks[0]
    updates, seconds = Counter(first["steps"]), _by_step(first, first["seconds"])
    steps = [step for step in list(updates)[0 if first_is_whole else 1 :] if seconds[step] > 0]
    warm_up = WARM_UP_STEPS + first.get("eager_steps", 0)  # those that come before a CUDA graph's
    steady = [step for step in list(updates)[warm_up:] if seconds[step] > 0] or steps[-1:]
    # A step that the scaler skipped saves the optimizer's time, and one that follows an evaluation includes that.
    evaluated = (step for step, log in first["logs"] if any(name.startswith("eval_") for name in log))
    skipped = {*first.get("skipped", ()), *(step + 1 for step in evaluated)}
    steady = [step for step in steady if step not in skipped] or steady
    source = _source(first, steady)
    samples, tokens = (_counts(ranks, source, field) for field in (0, 1))
    stretches = (
        Stretch(
            len(group),
            sum(seconds[step] for step in group),
            round(sum(samples.get(step, 0) for step in group)),
            round(sum(tokens.get(step, 0) for step in group)),
        )
        for group in _grouped(steady, updates)
    )
    return Pace(tuple(stretches), source, warmed_up=len(updates) > warm_up)


def _source(rank: Mapping[str, Any], steps: Sequence[int]) -> BatchSource | None:
    for source in (BatchSource.LOADER, BatchSource.MODEL):
        samples = _counts([rank], source, 0)
        if 2 * sum(samples.get(step, 0) > 0 for step in steps) > len(steps):
            return source
    return BatchSource.ARGUMENTS if rank["declared"] else None


def _counts(ranks: Sequence[Mapping[str, Any]], source: BatchSource | None, field: int) -> Mapping[int, float]:
    """The samples (field 0) or the tokens (field 1) of each step, over all these ranks."""
    if source is None or source is BatchSource.ARGUMENTS:
        return dict.fromkeys(ranks[0]["steps"], ranks[0]["declared"]) if field == 0 else {}
    counts: dict[int, float] = {}
    for rank in ranks:
        for step, count in _by_step(rank, [batch[field] for batch in rank.get(source.value, ())]).items():
            counts[step] = counts.get(step, 0) + count
    return counts


def _by_step(rank: Mapping[str, Any], column: Sequence[float]) -> dict[int, float]:
    sums: dict[int, float] = {}
    for step, value in zip(rank["steps"], column, strict=False):
        sums[step] = sums.get(step, 0) + value
    return sums


def _grouped(steps: Sequence[int], updates: Mapping[int, int]) -> list[list[int]]:
    """Whole turns of the optimizers, so that a generator that is updated in every fifth step counts by its share."""
    most = max((updates[step] for step in steps), default=0)
    groups: list[list[int]] = [[]]
    for step in steps:
        groups[-1].append(step)
        if updates[step] == most:
            groups.append([])
    rest = groups.pop()
    if len(groups) > 1 and len(groups[0]) < min(map(len, groups[1:])):  # its turn began in the warm-up
        del groups[0]
    is_another_phase = len(rest) > max(map(len, groups), default=0)
    return groups + [[step] for step in rest if is_another_phase]
