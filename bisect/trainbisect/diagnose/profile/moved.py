"""Tells a cost that is new from one that a rename, or a move to another function, only put in another place."""

import statistics
from collections.abc import Callable, Sequence
from itertools import chain, takewhile

from trainbisect.diagnose.profile.stacks import Costs, FunctionKey, Stack, grouped


class MovedCosts:
    def __init__(self, good: Sequence[Costs], bad: Sequence[Costs]) -> None:
        sides = (good, bad)
        self._functions = set.intersection(*({at.key for each in chain(*side) for at in each.places} for side in sides))
        shared = {(), *set.intersection(*(set(map(_route, chain(*side))) for side in sides))}
        self._of_one_side = [
            [{stack: cost for stack, cost in run.items() if _route(stack) not in shared} for run in side]
            for side in sides
        ]

    def into(self, good: Costs, bad: Costs, is_growth: bool) -> float:
        """How much of a place's cost on its dearer side may come from lines that only the other side ran."""
        dearer, cheaper = (bad, good) if is_growth else (good, bad)

        def lost(is_like: Callable[[Stack], bool]) -> float:
            def counts(stack: Stack) -> bool:
                return stack not in dearer and stack not in cheaper and is_like(stack)

            sums = ([grouped(run, counts).get(True, 0.0) for run in side] for side in self._of_one_side)
            before, after = map(statistics.median, sums)
            return before - after if is_growth else after - before

        texts = {stack.places[-1].code for stack in dearer} - {""}
        by_text = lost(lambda stack: stack.places[-1].code in texts)
        # Code may be edited as it moves. So a place that is all new also answers to what its own caller has lost.
        caller = self._caller(max(dearer, key=dearer.__getitem__))
        return max(0.0, by_text, 0.0 if cheaper else lost(lambda stack: self._caller(stack) == caller))

    def _caller(self, stack: Stack) -> list[FunctionKey]:
        """The way to it, as far as both sides have the functions."""
        return list(takewhile(self._functions.__contains__, (frame.key for frame in stack.places)))


def _route(stack: Stack) -> tuple[FunctionKey | str, ...]:
    return (*(frame.key for frame in stack.places), *(frame.code for frame in stack.places[-1:]))
