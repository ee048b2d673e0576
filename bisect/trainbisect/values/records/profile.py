"""The lines at which two revisions differ. The names of these fields are those of `explain --json`."""

from dataclasses import dataclass
from enum import Enum


@dataclass(frozen=True)
class Hunk:
    path: str  # relative to the culprit's tree
    line: int  # the first line that it changed, as the culprit numbers them
    diff: str  # as the culprit made it, from its @@ line on


@dataclass(frozen=True, kw_only=True)
class CodePlace:
    function: str | None  # with its class where the source was at hand; None in a trace that has no stacks
    path: str | None
    line: int | None  # as the side that spends more there numbers them
    code: str | None = None  # that line's text
    module: str | None = None  # the class of the innermost PyTorch module
    operator: str | None = None
    kernel: str | None = None
    share: float = 0.0  # of the change
    hunk: Hunk | None = None  # one that edits this function, or else the nearest function that calls it
    hunk_function: str | None = None  # which of them


@dataclass(frozen=True, kw_only=True)
class Hotspot(CodePlace):
    good_ms: float
    bad_ms: float
    per: str = "step"  # or "run", for what is not part of a steady step
    backward: bool = False  # most of the change is in the backward pass of what this line computes
    good_waits: float = 0  # for the GPU, in a step
    bad_waits: float = 0


@dataclass(frozen=True, kw_only=True)
class Allocation(CodePlace):
    good_bytes: int
    bad_bytes: int
    device: str = "host"  # or "gpu"


@dataclass(frozen=True, kw_only=True)
class CountedLine(CodePlace):
    metric: str
    good: float  # of the whole step
    bad: float


class IncidentKind(Enum):
    """In the order of a report."""

    ERROR = "error"
    NOT_FINITE = "not-finite"
    GRAPH_BREAK = "graph-break"
    RECOMPILATION = "recompilation"
    WARNING = "warning"


@dataclass(frozen=True, kw_only=True)
class Incident(CodePlace):
    """Something that happens at this line on one side only."""

    kind: IncidentKind
    text: str  # the error, the warning or the compiler's reason
    is_new: bool = True  # or else only the good side has it, and numbers the line


@dataclass(frozen=True)
class FlameNode:
    """A function, or an operator or a kernel, with all that it called."""

    name: str
    path: str
    good_ms: float
    bad_ms: float
    children: "tuple[FlameNode, ...]" = ()
