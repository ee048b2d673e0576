"""Compares the sizes of changes that start from different levels, as on a branch and on the line that it joins."""

import math
from collections.abc import Sequence

from trainbisect.search.equality import same
from trainbisect.search.thresholds import EXACT_SIZE_TOLERANCE, NOISY_SIZE_TOLERANCE
from trainbisect.values.change import same_way
from trainbisect.values.metric import Value, finite

Move = tuple[Value, Value]  # before and after


def backwards(move: Move) -> Move:
    return move[1], move[0]


def readings_of(parts: Sequence[Move], whole: Move) -> list[float]:
    """How much of the whole these moves make together, if effects add and if they multiply. Nothing tells which."""
    values = finite([value for move in (whole, *parts) for value in move])
    if len(values) < 2 * len(parts) + 2 or same(*whole):
        return [float(sum(same_way(part, whole) - same_way(backwards(part), whole) for part in parts))]
    scales = [values, *([[math.log(value) for value in values]] if min(values) > 0 else [])]
    return [(sum(each[3::2]) - sum(each[2::2])) / (each[1] - each[0]) for each in scales]


def part_of(parts: Sequence[Move], whole: Move) -> float:
    """The reading that is nearest to all of the whole. It is negative for moves the other way."""
    return min(readings_of(parts, whole), key=lambda part: abs(math.log(abs(part))) if part else math.inf)


def add_up_to(parts: Sequence[Move], whole: Move, noise: float | None) -> bool:
    tolerance = NOISY_SIZE_TOLERANCE if noise else EXACT_SIZE_TOLERANCE
    return any(abs(part - 1) <= tolerance for part in readings_of(parts, whole))
