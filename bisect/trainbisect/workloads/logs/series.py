"""All the values that a run gave under one name, summed up in bounded memory."""

import math
from dataclasses import dataclass, field

from trainbisect.values.metric import Direction, metric_from_name
from trainbisect.values.quantity import Quantity, meaning_of
from trainbisect.values.units import convert
from trainbisect.workloads.logs.numbers import Number
from trainbisect_probe.steps.clock import WARM_UP_STEPS

MOST_STEPS_LISTED = 100
_MOVES_OF_A_RUNNING_FIGURE = 3


@dataclass
class PrintedSeries:
    """It begins again at a value that cannot be put in its unit. Sums cover only the finite values."""

    unit: str = ""
    count: int = 0
    total: float = 0.0
    peak: float = -math.inf
    last: float = math.nan  # the latest finite one
    not_finite: float = 0.0  # the sum of the others
    broken: int = 0  # how many of those there were, but for infinities before any number, as a "best loss" begins
    broken_steps: tuple[int, ...] = ()
    _first: list[float] = field(default_factory=list)
    _inverses: float = 0.0
    _positives: int = 0
    _rises: int = 0
    _falls: int = 0

    def add(self, number: Number, step: int | None = None) -> None:
        if not math.isfinite(number.value):
            self.not_finite += number.value
            if self.count or math.isnan(number.value):
                self.broken += 1
                self.broken_steps += (step,) if step is not None and self.broken <= MOST_STEPS_LISTED else ()
            return
        value = number.value if number.unit == self.unit else convert(number.value, number.unit, self.unit)
        if value is None or not self.count:
            value = number.value
            self.restart(number.unit)
        self.count, self.total, self.peak = self.count + 1, self.total + value, max(self.peak, value)
        self._rises, self._falls = self._rises + (value > self.last), self._falls + (value < self.last)
        self.last = value
        if value > 0:
            self._positives, self._inverses = self._positives + 1, self._inverses + 1 / value
        if self.count <= WARM_UP_STEPS:
            self._first.append(value)

    def restart(self, unit: str = "") -> None:
        """What was not finite stays on record."""
        kept = {name: getattr(self, name) for name in ("not_finite", "broken", "broken_steps")}
        vars(self).update(vars(PrintedSeries(unit, **kept)))

    def mean(self, unit: str, finite_only: bool = False) -> float:
        if not self.count or (self.not_finite and not finite_only):
            return self.not_finite
        return self._in(unit, self.total / self.count)

    def value(self, name: str, latest: Number) -> float:
        """The one number for a run, in the latest's unit: all the work over all the time, the peak, or the last."""
        quantity = meaning_of(name, self.unit).quantity
        is_known = metric_from_name(name, self.unit).direction is not Direction.UNKNOWN
        if not (is_known and math.isfinite(latest.value)) or self.count < 2:
            return latest.value
        if quantity is Quantity.MEMORY:
            return self._in(latest.unit, self.peak)
        if quantity not in (Quantity.TIME, Quantity.RATE) or self._is_running or not self._positives:
            return latest.value
        warm_up = self._first[: self.count // 3]
        if quantity is Quantity.TIME:
            return self._in(latest.unit, (self.total - sum(warm_up)) / (self.count - len(warm_up)))
        rates = [each for each in warm_up if each > 0]
        if len(rates) == self._positives:
            return latest.value
        return self._in(latest.unit, (self._positives - len(rates)) / (self._inverses - sum(1 / r for r in rates)))

    @property
    def _is_running(self) -> bool:
        """Whether it only ever moves one way, as the time so far does. Its last value then covers the whole run."""
        fewer, more = sorted((self._rises, self._falls))
        return not fewer and (not more or more >= min(_MOVES_OF_A_RUNNING_FIGURE, self.count - 1))

    def _in(self, unit: str, value: float) -> float:
        converted = value if unit == self.unit else convert(value, self.unit, unit)
        return value if converted is None else converted
