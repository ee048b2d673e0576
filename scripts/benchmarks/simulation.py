"""Simulated histories and machines, seeded, for the accuracy benchmark."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from trainbisect.values.launch import Launcher
from trainbisect.values.metric import Failure, FailureKind, Value

CRASH = Failure(FailureKind.CRASH, "RuntimeError")
# A noisy value's level under each launcher. The search must not take their differences for a commit's.
_LEVELS = {Launcher.COLD: 1.0, Launcher.PRELOADED: 1.03, Launcher.FORKED: 1.05}
_PERIODS = range(2, 13)
_SPELLS = range(1, 21)  # the runs for which a machine stays slow, or stays fast


@dataclass(frozen=True)
class Conditions:
    noise: float = 0.0  # the relative standard deviation of one run
    drift: float = 0.0  # the amplitude of sin(run / 10)
    stalls: float = 0.0  # the share of runs slowed to 0.6×
    later_noise: float | None = None  # wherever the value is no longer the first, if it differs there
    # Which runs have the value `slow` times the usual one: one of the schedules below, with its argument.
    schedule: tuple[str, float] = ("at_random", 0.0)
    slow: float = 0.85
    first_run: float = 1.0  # the factor on each revision's first run
    # Whether the schedule holds for interpreters in place of runs, as a hash seed does. All the forks of one server
    # then agree, until an innocent commit renames something and they all draw again.
    by_interpreter: bool = False


def _at_random(share: float, chance: random.Random) -> Callable[[int], bool]:
    return lambda run: bool(share) and chance.random() < share


def _of_four(count: float, chance: random.Random) -> Callable[[int], bool]:
    phase = chance.randrange(4)
    return lambda run: (run + phase) % 4 < count


def _periodic(_: float, chance: random.Random) -> Callable[[int], bool]:
    period = chance.choice(_PERIODS)
    phase, count = chance.randrange(period), chance.randrange(1, period)
    return lambda run: (run + phase) % period < count


def _in_spells(_: float, chance: random.Random) -> Callable[[int], bool]:
    slow, runs = chance.random() < 0.5, []

    def is_slow(run: int) -> bool:
        nonlocal slow
        while len(runs) <= run:
            slow = not slow
            runs.extend([slow] * chance.choice(_SPELLS))
        return runs[run]

    return is_slow


_SCHEDULES = {"at_random": _at_random, "of_four": _of_four, "periodic": _periodic, "in_spells": _in_spells}


class Bench:
    """Measures a history, given as the true value and the failure rate at each position, and remembers every value."""

    def __init__(
        self,
        history: Callable[[int], float],
        crashes: Callable[[int], float],
        conditions: Conditions,
        seed: str,
        renamed_at: int,
    ) -> None:
        self._history, self._crashes, self._conditions, self._random = history, crashes, conditions, random.Random(seed)
        name, argument = conditions.schedule
        self._is_slow = _SCHEDULES[name](argument, random.Random(f"schedule {seed}"))
        self._seen: set[int] = set()
        self._renamed_at = renamed_at
        self._in_forks = [self._is_slow(0), self._is_slow(0)] if conditions.by_interpreter else []
        self.values: list[Value] = []

    def __call__(self, position: int, launcher: Launcher = Launcher.COLD) -> Value:
        self.values.append(self._value(position, launcher))
        self._seen.add(position)
        return self.values[-1]

    def _value(self, position: int, launcher: Launcher) -> Value:
        value, run, conditions = self._history(position), len(self.values), self._conditions
        uneven = conditions.later_noise is not None and value != self._history(0)
        noise = conditions.later_noise if uneven else conditions.noise
        value *= math.exp(self._random.gauss(0, noise)) * (1 + conditions.drift * math.sin(run / 10))
        value *= 0.6 if self._random.random() < conditions.stalls else 1
        is_fixed = conditions.by_interpreter and launcher is Launcher.FORKED
        is_slow = self._in_forks[position >= self._renamed_at] if is_fixed else self._is_slow(run)
        value *= conditions.slow if is_slow else 1
        value *= _LEVELS[launcher] if conditions.noise >= 0.01 else 1
        value *= 1 if position in self._seen else conditions.first_run
        rate = self._crashes(position)
        return CRASH if rate and self._random.random() < rate else value
