"""What every profiler's output becomes: a cost for each stack."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

FunctionKey = tuple[str, str]  # its path and its name, which are what two revisions have in common
MODULE_LEVEL = "<module>"
_WAITING = ("threading.py", "queue.py", "selectors.py", "subprocess.py", "multiprocessing/", "concurrent/futures/")
_Key = TypeVar("_Key", bound=Hashable)


class Frame(NamedTuple):
    path: str
    function: str
    line: int = 0
    code: str = ""  # the line's text
    is_own: bool = False  # in the revision or the user's script, and not in a library

    @property
    def is_import(self) -> bool:
        """Whether it stands for the import of a library, which costs the same whichever file does it first."""
        return self.function.startswith("import ")

    @property
    def key(self) -> FunctionKey:
        return "" if self.is_import else self.path, self.function


class Stack(NamedTuple):
    frames: tuple[Frame, ...]  # the outermost first
    module: str = ""
    operator: str = ""
    kernel: str = ""
    backward: bool = False  # the frames are those of the forward pass that made this work
    importing: bool = False

    @property
    def places(self) -> list[Frame]:
        """What a cost can be charged to. In a trace without stacks, that is the operator."""
        own = [frame for frame in self.frames if frame.is_own]
        return own or ([Frame("", self.operator)] if self.operator else [])

    @property
    def is_waiting(self) -> bool:
        """For another thread or process, whose own samples may say what it is busy with."""
        return any(not frame.is_own and frame.path.startswith(_WAITING) for frame in self.frames[-1:])

    @property
    def is_in_background(self) -> bool:
        return any(frame.path == "threading.py" for frame in self.frames[:1])


Costs = Mapping[Stack, float]  # milliseconds, bytes or calls


def summed(costs: Iterable[tuple[_Key, float]]) -> dict[_Key, float]:
    totals: dict[_Key, float] = defaultdict(float)
    for key, cost in costs:
        totals[key] += cost
    return dict(totals)


def mean_of(runs: Sequence[Costs]) -> Costs:
    return summed((stack, cost / len(runs)) for run in runs for stack, cost in run.items())


def grouped(costs: Costs, key: Callable[[Stack], _Key]) -> dict[_Key, float]:
    return summed((key(stack), cost) for stack, cost in costs.items())


def changes(good: Costs, bad: Costs, key: Callable[[Stack], _Key]) -> dict[_Key, float]:
    return summed([*grouped(bad, key).items(), *((each, -cost) for each, cost in grouped(good, key).items())])
