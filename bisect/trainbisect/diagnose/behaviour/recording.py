"""What the probe saw of one revision's behaviour. The field names are those of its report."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from trainbisect.values.records.explanation import Aspect


@dataclass(frozen=True)
class RecordedEvent:
    what: str  # input, output, gradient or weight-gradient
    name: str  # of the module or the weight
    turn: int  # a module may be called more than once
    module: str  # the module that answers for it: for an input, the caller
    kind: str  # that module's class
    dtype: str
    shape: tuple[int, ...]
    not_finite: float  # as a share of the elements
    sketch: tuple[float, ...]  # a random projection of the finite ones

    @property
    def key(self) -> tuple[str, str, int]:
        return self.what, self.name, self.turn

    @property
    def is_gradient(self) -> bool:
        return self.what.endswith("gradient")

    @property
    def size(self) -> float:
        return math.hypot(*self.sketch)


@dataclass(frozen=True)
class Mismatches:
    """The tensors that differed from those of the good side's first run."""

    replaced: tuple[str, ...] = ()
    unmatched: tuple[str, ...] = ()  # on one side only, or of another shape


@dataclass(frozen=True)
class Raised:
    module: str
    kind: str  # that module's class
    type: str  # the exception's
    message: str


@dataclass(frozen=True)
class Call:
    """One call of a whole model, and its backward pass."""

    model: str
    events: tuple[RecordedEvent, ...] = ()  # in the order that they happened
    autocast: str = ""
    loss_scale: float | None = None
    inputs: Mismatches = Mismatches()
    weights: Mismatches = Mismatches()
    bad_inputs: tuple[str, ...] = ()
    error: Raised | None = None
    without_gradient: tuple[str, ...] | None = None  # its parameters; None where it had no backward pass

    @property
    def mismatches(self) -> dict[Aspect, Mismatches]:
        return {Aspect.INPUTS: self.inputs, Aspect.WEIGHTS: self.weights}


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class ParameterGroup:
    settings: Mapping[str, str]
    parameters: tuple[str, ...]


@dataclass(frozen=True)
class Update:
    """The first one that moved the weights."""

    optimizer: str
    groups: tuple[ParameterGroup, ...]
    size: float  # the root mean square of the change to a weight
    schedule: Mapping[int, str] | None = None  # the learning rate after so many steps; None without a scheduler


@dataclass(frozen=True)
class Behaviour:
    calls: tuple[Call, ...] = ()
    operators: Mapping[str, Usage] = field(default_factory=dict)
    xla: Mapping[str, int] = field(default_factory=dict)
    updates: tuple[Update, ...] = ()  # one for each optimizer
