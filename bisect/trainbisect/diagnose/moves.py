"""What a culprit changed. It decides which looks are taken, and which of their findings can be its cause."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from trainbisect.values.change import sign_of
from trainbisect.values.counts import COUNTS
from trainbisect.values.measurement import NONFINITE_LOSSES
from trainbisect.values.metric import Failure, Metric, Value, is_cost, is_number
from trainbisect.values.quantity import Quantity, meaning_of
from trainbisect.values.records.explanation import Aspect, Difference, Explanation
from trainbisect.values.records.profile import IncidentKind

_ABOUT_COMPILING = re.compile("graph|compil", re.IGNORECASE)
_OF_VALUES = (Aspect.SCHEDULE, Aspect.INPUTS, Aspect.WEIGHTS, Aspect.ACTIVATIONS, Aspect.GRADIENTS, Aspect.UPDATE)


@dataclass(frozen=True)
class Moves:
    values: Sequence[tuple[Metric, tuple[Value, Value]]]  # of each metric, before and after

    @property
    def has_failure(self) -> bool:
        return any(isinstance(value, Failure) for _, both in self.values for value in both)

    @property
    def has_new_nan(self) -> bool | None:
        """False where it is the good side that has a value which is not finite. None where neither has."""
        for metric, (before, after) in () if self.has_failure else self.values:
            if not (is_number(before) and is_number(after)):
                return not is_number(after)
            if metric.name == NONFINITE_LOSSES:
                return after > before
        return None

    @property
    def is_about_compiling(self) -> bool:
        return any(_ABOUT_COMPILING.search(metric.name) for metric, _ in self._signs)

    @property
    def counts(self) -> tuple[str, ...]:
        return tuple(metric.name for metric, _ in self._signs if metric.name in COUNTS)

    @property
    def memory(self) -> set[int]:
        """1 for a metric that shows more of it, and -1 for one that shows less."""
        return self._ways(Quantity.MEMORY)

    @property
    def time(self) -> set[int]:
        """Likewise."""
        return self._ways(Quantity.TIME) | {-sign for sign in self._ways(Quantity.RATE)}

    @property
    def is_only_gpu_memory(self) -> bool:
        return all("gpu" in metric.name for metric, _ in self._signs if _quantity(metric) is Quantity.MEMORY)

    def causes(self, found: Explanation) -> Explanation:
        """Without the findings that go against the change, or that are of another kind than it."""
        is_only_cost = len(self.values) == sum(is_cost(metric) or metric.name in COUNTS for metric, _ in self._signs)
        has_an_origin = any(each.kind is IncidentKind.NOT_FINITE for each in found.incidents)

        def is_cause(difference: Difference) -> bool:
            if difference.aspect is Aspect.OPERATORS:
                return bool(self.time)
            is_of_values = difference.aspect in _OF_VALUES and not difference.is_of_shape
            return not (is_of_values and (is_only_cost or has_an_origin))

        return replace(
            found,
            differences=tuple(filter(is_cause, found.differences)),
            hotspots=tuple(each for each in found.hotspots if sign_of(each.good_ms, each.bad_ms) in self.time),
            counts=tuple(each for each in found.counts if self.counts or sign_of(each.good, each.bad) in self.time),
        )

    @property
    def _signs(self) -> list[tuple[Metric, int]]:
        return [(metric, sign) for metric, both in self.values if (sign := sign_of(*both))]

    def _ways(self, quantity: Quantity) -> set[int]:
        return {sign for metric, sign in self._signs if _quantity(metric) is quantity}


def _quantity(metric: Metric) -> Quantity | None:
    return None if metric.name in COUNTS else meaning_of(metric.name, metric.unit).quantity
