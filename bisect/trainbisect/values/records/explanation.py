"""How two revisions differ in behaviour, time and memory. The names of these fields are those of `explain --json`."""

from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

from trainbisect.values.records.profile import Allocation, CountedLine, FlameNode, Hotspot, Incident
from trainbisect.values.revision import Revision


class Aspect(Enum):
    """In the order of a report: likely causes first, then their effects."""

    ERROR = "error"
    LOSS_SCALE = "loss-scale"
    AUTOCAST = "autocast"
    OPTIMIZER = "optimizer"
    SCHEDULE = "schedule"
    TRAINABLE = "trainable"
    INPUTS = "inputs"
    WEIGHTS = "weights"
    CALLS = "calls"
    DTYPE = "dtype"
    NOT_FINITE = "not-finite"
    ACTIVATIONS = "activations"
    GRADIENTS = "gradients"
    UPDATE = "update"
    WAITS = "waits"
    COMPILATION = "compilation"
    MEMORY = "memory"
    XLA = "xla"
    OPERATORS = "operators"
    TIME = "time"


@dataclass(frozen=True)
class Difference:
    aspect: Aspect
    summary: str  # a sentence that stands alone
    good: str = ""  # what each side showed, in a few words
    bad: str = ""
    module: str | None = None  # its path in the model; empty for the model itself
    module_class: str | None = None
    is_of_shape: bool = field(default=False, kw_only=True)  # and so of the amount of work, not only of values


@dataclass(frozen=True)
class Operator:
    name: str
    good_calls: int
    bad_calls: int
    # On the host, without the operators that it called, in one watched run: a hint, not a measurement.
    good_seconds: float
    bad_seconds: float


@dataclass(frozen=True)
class Explanation:
    good: Revision
    bad: Revision
    workload: str
    watched: str  # how much was seen, in words
    differences: tuple[Difference, ...] = ()
    bad_inputs: tuple[str, ...] = ()  # worth knowing even where both sides were given them
    operators: tuple[Operator, ...] = ()  # those whose count changed most, then the slowest
    notes: tuple[str, ...] = ()
    hotspots: tuple[Hotspot, ...] = ()  # the largest first
    allocations: tuple[Allocation, ...] = ()
    flame_graphs: tuple[FlameNode, ...] = ()  # the name of each root says what it shows
    not_watched: tuple[str, ...] = ()
    interrupted: bool = False  # before its profiles were done
    counts: tuple[CountedLine, ...] = ()
    incidents: tuple[Incident, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.differences or self.hotspots or self.allocations or self.counts or self.incidents)

    def with_watched(self, watched: str, **found: tuple[Any, ...]) -> "Explanation":
        """Adds what a further look saw, to each field that is named."""
        fields: dict[str, Any] = {name: (*getattr(self, name), *more) for name, more in found.items()}
        return replace(self, watched="; ".join(filter(None, [self.watched, watched])), **fields)
