"""The limit on the number of measurements (--max-measurements)."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

OUT_OF_RUNS = "the limit on measurements (--max-measurements) was reached"
INTERRUPTED = "it was interrupted"


@dataclass
class Budget:
    limit: int = sys.maxsize
    whole: "Budget | None" = None  # a larger budget, which also pays for what this one spends
    used: int = 0
    outlasts_interrupt: bool = False  # whether the command is to report what it knows by then
    interrupted: bool = False  # nothing is left then, so that a command ends as it would at the limit

    @property
    def left(self) -> int:
        return self.left_of(self.limit)

    @property
    def why_no_more(self) -> str:
        return INTERRUPTED if self.interrupted else OUT_OF_RUNS

    def left_of(self, allowance: int) -> int:
        """How many more fit within an allowance that counts from the first measurement."""
        return 0 if self.interrupted else max(0, min(allowance, self.limit) - self.used)

    def spend(self, count: int = 1) -> None:
        self.used += count
        if self.whole is not None:
            self.whole.spend(count)

    @contextmanager
    def until_interrupted(self) -> Iterator[None]:
        """The first interrupt only ends what is inside, and all further runs. A second one is not caught."""
        try:
            yield
        except KeyboardInterrupt:
            if self.interrupted or not self.outlasts_interrupt:
                raise
            budget: Budget | None = self
            while budget is not None:
                budget.interrupted, budget = True, budget.whole

    def despite_interrupt(self, conclude: Callable[[], T]) -> T:
        """After an interrupt it is called again, and must then conclude from the runs that were made."""
        with self.until_interrupted():
            return conclude()
        return conclude()

    def rest(self) -> "Budget":
        """What is left, as the budget of a further search."""
        return Budget(self.left, whole=self, outlasts_interrupt=self.outlasts_interrupt, interrupted=self.interrupted)
