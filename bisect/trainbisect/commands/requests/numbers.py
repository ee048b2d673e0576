"""Which numbers each option takes."""

import math
from dataclasses import dataclass

LEAST_COUNTS = {
    "max_steps": 1,
    "stop_after_steps": 1,
    "jobs": 1,
    "max_measurements": 2,
    "steps": 1,
    "max_searches": 1,
    "max_hunk_runs": 1,
}


@dataclass(frozen=True)
class NumberRange:
    """Finite numbers between two ends, which are left out. With `percent`, "5%" is 0.05."""

    above: float = 0
    below: float | None = None
    percent: bool = False

    def read(self, value: str | float) -> float:
        """Raises ValueError with the cause."""
        text = str(value)
        try:
            number = float(text[:-1]) / 100 if self.percent and text.endswith("%") else float(text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise ValueError(f"{value!r} is not a number")
        if self.percent and number >= 1:
            raise ValueError(f"{value} is 100% or more; write a percentage with its sign, such as 5%")
        if not self.above < number < (self.below or math.inf):
            raise ValueError(f"{number} is not in the range {self}.")
        return number

    def __str__(self) -> str:
        return f"x>{self.above}" if self.below is None else f"{self.above}<x<{self.below}"


RANGES = {
    "timeout": NumberRange(),
    "confidence": NumberRange(0.5, 1, percent=True),
    "min_effect": NumberRange(0, 1, percent=True),
}
