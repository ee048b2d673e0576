"""A move from one value to another: which way, how far, and whether for the worse."""

import math

from trainbisect.report.site.text import is_number
from trainbisect.values.metric import Direction, Failure, Metric, Value
from trainbisect.values.verdict import ChangeKind


def sign_of(before: Value, after: Value) -> int:
    if isinstance(before, Failure) or isinstance(after, Failure) or not (is_number(before) and is_number(after)):
        return 0
    return 1 if after > before else -1


def size_of(before: Value, after: Value) -> float:
    """As a factor, so that halving and doubling are as large as each other."""
    if (
        isinstance(before, Failure)
        or isinstance(after, Failure)
        or not sign_of(before, after)
        or not before * after > 0
    ):
        return math.inf
    return abs(math.log(abs(after)) - math.log(abs(before)))


def kind_of(metric: Metric, before: Value, after: Value) -> ChangeKind:
    if is_number(before) != is_number(after):
        return ChangeKind.REGRESSION if is_number(before) else ChangeKind.IMPROVEMENT
    if metric.direction is Direction.UNKNOWN or not is_number(before):
        return ChangeKind.CHANGE
    better = (sign_of(before, after) > 0) == (metric.direction is Direction.HIGHER_IS_BETTER)
    return ChangeKind.IMPROVEMENT if better else ChangeKind.REGRESSION
