"""Which of a revision's code ran. It may steer a search, and never decides one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from trainbisect.values.measurement import Measurement


class Reach(IntEnum):
    """How near a run came to some lines. Greater is nearer."""

    UNUSED = 0  # their file was neither imported nor opened
    IDLE = 1  # in the body of a function that was never called
    LOADED = 2  # at the level of a module or class that was imported, or in a file that was read as data
    CALLED = 3  # in a function that was called


@dataclass(frozen=True)
class Span:
    """Lines of one function, counted from 1, both ends included."""

    first: int
    last: int
    name: str  # such as Trainer.train


@dataclass(frozen=True)
class TracedFile:
    """A file whose module-level and class-level code ran: every line that is not in `idle`."""

    called: tuple[Span, ...] = ()  # with their decorators and signatures
    idle: tuple[Span, ...] = ()  # only the bodies, since the rest runs at import

    def reach(self, first: int, last: int) -> Reach:
        if any(span.first <= first and last <= span.last for span in self.idle):
            return Reach.IDLE
        if any(span.first <= last and first <= span.last for span in self.called):
            return Reach.CALLED
        return Reach.LOADED


@dataclass(frozen=True)
class Trace:
    measurement: Measurement  # of the traced run: its timings and memory mean nothing
    files: Mapping[str, TracedFile] = field(default_factory=dict)  # by path relative to the tree
    data: frozenset[str] = frozenset()  # other files of the tree that were opened for reading

    def reach(self, path: str, first: int, last: int) -> Reach:
        if path in self.files:
            return self.files[path].reach(first, last)
        return Reach.LOADED if path in self.data else Reach.UNUSED
