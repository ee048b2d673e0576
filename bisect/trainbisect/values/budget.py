"""The limit on the number of measurements (--max-measurements)."""

import sys
from dataclasses import dataclass

OUT_OF_RUNS = "the limit on measurements (--max-measurements) was reached"


@dataclass
class Budget:
    limit: int = sys.maxsize
    whole: "Budget | None" = None  # a larger budget, which also pays for what this one spends
    used: int = 0

    @property
    def left(self) -> int:
        return self.left_of(self.limit)

    def left_of(self, allowance: int) -> int:
        """How many more fit within an allowance that counts from the first measurement."""
        return max(0, min(allowance, self.limit) - self.used)

    def spend(self, count: int = 1) -> None:
        self.used += count
        if self.whole is not None:
            self.whole.spend(count)

    def rest(self) -> "Budget":
        """What is left, as the budget of a further search."""
        return Budget(self.left, whole=self)
