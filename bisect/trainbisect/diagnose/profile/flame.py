"""Both sides' stacks as one tree, for a differential flame graph."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from trainbisect.diagnose.profile.narrowing import SideCosts
from trainbisect.diagnose.profile.stacks import FunctionKey, Stack, mean_of
from trainbisect.values.records.profile import FlameNode

_NARROWEST = 0.01  # as a share of the whole: the tree is stored with every search
_DEEPEST = 40

_Row = tuple[list[FunctionKey], float, float]


def flame_graph(title: str, runs: SideCosts) -> FlameNode:
    good, bad = mean_of(runs.good), mean_of(runs.bad)
    rows = [(_names(stack), good.get(stack, 0.0), bad.get(stack, 0.0)) for stack in {**good, **bad}]
    return _node(("", title), rows, _NARROWEST * max(sum(good.values()), sum(bad.values())), 0)


def _names(stack: Stack) -> list[FunctionKey]:
    """The project's own functions, and then what the last of them called."""
    own = [at for at, frame in enumerate(stack.frames) if frame.is_own]
    # A comprehension has a frame of its own, under its function's name.
    names = [name for name, _ in groupby(stack.frames[at].key for at in own)][:_DEEPEST]
    if stack.operator or stack.backward:
        return names + [("", name) for name in ("backward" * stack.backward, stack.operator, stack.kernel) if name]
    return names + [frame.key for frame in stack.frames[max(own, default=-1) + 1 :][-1:]]


def _node(function: FunctionKey, rows: Sequence[_Row], least: float, depth: int) -> FlameNode:
    below: dict[FunctionKey, list[_Row]] = defaultdict(list)
    for row in rows:
        if len(row[0]) > depth:
            below[row[0][depth]].append(row)
    children = [_node(name, its, least, depth + 1) for name, its in sorted(below.items()) if max(_sums(its)) > least]
    return FlameNode(function[1], function[0], *_sums(rows), tuple(children))


def _sums(rows: Sequence[_Row]) -> tuple[float, float]:
    return round(sum(row[1] for row in rows), 3), round(sum(row[2] for row in rows), 3)
