"""How a run's process is started, and how two take turns."""

from dataclasses import dataclass
from enum import Enum


class Launcher(Enum):
    """The last two are warm starts."""

    COLD = "cold"  # as the user would start it
    PRELOADED = "preloaded"  # in a new interpreter of its own, which has imported the libraries ahead of the run
    FORKED = "forked"  # from one such interpreter, whose hash seed and layout of memory all its forks share


@dataclass(frozen=True)
class WarmStart:
    launcher: Launcher
    like: tuple[str, ...]  # revisions that have run cold: the libraries are those that all of them imported alike
    timeout: float
    timed: bool  # without it, the run is made quicker in ways that falsify its speeds, and gives none
    steps: int | None = None  # the run ends after so many, and gives only the wanted metrics
    proof_runs: int = 0  # how many preloaded runs are expected, this one included; they may be started ahead


@dataclass(frozen=True)
class TurnPlan:
    """For two runs that take turns."""

    steps: int  # that each is expected to make
    steps_per_turn: int
    patience: float  # the seconds after which a start-up, a turn or an ending is taken to hang
    memory_bytes: float  # that each needs
