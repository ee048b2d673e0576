"""What kind of change two values make. `find`, `compare` and the site all take it from here."""

import math
from collections.abc import Mapping
from enum import Enum

from trainbisect.values.metric import Direction, Failure, Metric, Value, is_number, kind_of

# Timings from separate runs drift by a few percent, which is also why asv's own site lists nothing under 5%.
SMALLEST_NOISY_STEP = 0.05
# Half the 2% that fails a gate on eval loss.
SMALLEST_STEP = 0.01
# 1 where a rise is worse, and -1 where a fall is.
WORSE_WAY = {Direction.LOWER_IS_BETTER: 1, Direction.HIGHER_IS_BETTER: -1, Direction.UNKNOWN: 0}


class Outcome(Enum):
    SAME = "same"  # a worsening beyond the tolerance is ruled out
    BETTER = "better"
    WORSE = "worse"
    CHANGED = "changed"  # the metric has no known direction
    BROKEN = "broken"  # the head began to fail, or to give a value that is not finite
    FIXED = "fixed"
    ACCEPTED = "accepted"  # it changed, or may have, and the user said that this is intended
    UNCLEAR = "unclear"


class ChangeKind(Enum):
    REGRESSION = "regression"
    IMPROVEMENT = "improvement"
    CHANGE = "change"


def outcome_of(before: Value, after: Value, direction: Direction) -> Outcome:
    """The caller has already decided that a difference between two numbers is more than noise."""
    if is_number(before) and is_number(after):
        return Outcome.SAME if before == after else outcome_of_move(after > before, direction)
    if isinstance(before, Failure) and isinstance(after, Failure):
        return Outcome.UNCLEAR
    if kind_of(before) == kind_of(after):
        return Outcome.SAME
    # Only a number mends anything: a crash that becomes NaN is broken in a new way.
    return Outcome.FIXED if is_number(after) else Outcome.BROKEN


def outcome_of_move(rose: bool, direction: Direction) -> Outcome:
    if direction is Direction.UNKNOWN:
        return Outcome.CHANGED
    return Outcome.BETTER if rose == (direction is Direction.HIGHER_IS_BETTER) else Outcome.WORSE


def change_kind(before: Value, after: Value, direction: Direction) -> ChangeKind:
    outcome = outcome_of(before, after, direction)
    if outcome in (Outcome.WORSE, Outcome.BROKEN):
        return ChangeKind.REGRESSION
    return ChangeKind.IMPROVEMENT if outcome in (Outcome.BETTER, Outcome.FIXED) else ChangeKind.CHANGE


def smallest_step(noisy: bool | None) -> float:
    """The least move in stored results that counts as a step."""
    return SMALLEST_NOISY_STEP if noisy else SMALLEST_STEP


def is_emulated(params: Mapping[str, str]) -> bool:
    """Whether half precision was asked of xla-cpu, whose arithmetic stays fp32. Then a loss is that of fp32 too."""
    return params.get("device") == "xla-cpu" and params.get("precision", "fp32") != "fp32"


def needs_caveat(metric: Metric, params: Mapping[str, str]) -> bool:
    """On xla-cpu the arithmetic stays fp32, so speed there says nothing about a real device. No gate judges it."""
    return params.get("device") == "xla-cpu" and bool(metric.noisy) and metric.unit != "bytes"


def published_kind(before: Value, after: Value, metric: Metric, params: Mapping[str, str]) -> ChangeKind:
    """As in a gate, a number with that caveat is neither better nor worse, but a crash or a NaN still counts."""
    return change_kind(before, after, Direction.UNKNOWN if needs_caveat(metric, params) else metric.direction)


def sign_of(before: Value, after: Value) -> int:
    """1 for a rise, -1 for a fall, and 0 unless both are finite numbers."""
    return (1 if after > before else -1) if is_number(before) and is_number(after) else 0


def relative_change(before: Value, after: Value) -> float:
    """As a share of the first, or of the second where the first is 0. It is 0 unless both are finite numbers."""
    return (after - before) / (abs(before) or abs(after) or 1) if is_number(before) and is_number(after) else 0.0


def size_of(before: Value, after: Value) -> float:
    """The logarithm of the factor, so that halving and doubling are equal. Infinite where there is no factor."""
    if is_number(before) and is_number(after) and before * after > 0:
        return abs(math.log(abs(after)) - math.log(abs(before)))
    return math.inf


def same_way(one: tuple[Value, Value], other: tuple[Value, Value]) -> bool:
    """Whether two changes both rise, both fall, or go between the same kinds of value, such as into one error."""

    def kinds(values: tuple[Value, Value]) -> list[str | bool]:
        # NaN and infinity are one kind here: the same overflow gives either, depending on the code around it.
        return [kind_of(value) if isinstance(value, Failure) else is_number(value) for value in values]

    return kinds(one) == kinds(other) and sign_of(*one) == sign_of(*other)
