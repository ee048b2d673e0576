"""Lays out a differential flame graph, as boxes that need no script."""

from collections.abc import Iterator
from dataclasses import dataclass

from trainbisect.report.explain.wording import milliseconds
from trainbisect.values.records.profile import FlameNode

_STRONGEST_TINT = 50  # percent; text must stay readable on it


@dataclass(frozen=True)
class FlameBox:
    node: FlameNode
    row: int
    left: float  # in percent of the graph
    width: float
    tint: int  # by how much of its own time changed
    times: str


def flame_boxes(root: FlameNode) -> list[FlameBox]:
    return list(_boxes(root, 0, 0.0, 100 / (_width(root) or 1)))


def _boxes(node: FlameNode, row: int, left: float, scale: float) -> Iterator[FlameBox]:
    tint = round(_STRONGEST_TINT * abs(node.bad_ms - node.good_ms) / (max(node.good_ms, node.bad_ms) or 1))
    yield FlameBox(node, row, left, _width(node) * scale, tint, milliseconds(node.good_ms, node.bad_ms))
    for child in node.children:
        yield from _boxes(child, row + 1, left, scale)
        left += _width(child) * scale


def _width(node: FlameNode) -> float:
    """Room for the slower side of each part, so that what went away shows as well as what came."""
    return max(node.good_ms, node.bad_ms, sum(map(_width, node.children)))
