"""Turns the two speeds of a pair into one number. Their ratio holds the code, and each alone the machine as well."""

import math
from dataclasses import replace

from trainbisect.values.measurement import Measurement, TimingGroup

_Side = tuple[str, str]  # a revision and an environment


class Levels:
    """Gives each pair's speed as it would have been if the machine had kept its pace since the first pair.

    Beside a reference, that is the reference's level times the ratio. Two revisions that are compared directly lie half
    of the ratio above and below a level between them. So with a coin for the places, the number tells which revision
    had the first place only if the two differ.
    """

    def __init__(self) -> None:
        self._of_sides: dict[tuple[str, _Side], float] = {}  # by metric
        self._between: dict[tuple[str, frozenset[_Side]], float] = {}
        self._seen: set[TimingGroup] = set()

    def levelled(self, run: Measurement) -> Measurement:
        if (partner := run.partner) is None:
            return run
        sides = (run.revision, run.environment), (partner.revision, partner.environment)
        metrics, mirrored = dict(run.metrics), {}
        for name, (own, other) in partner.speeds.items():
            if partner.is_reference:
                value = self._of_sides.setdefault((name, sides[1]), other) * own / other
            else:
                half = math.sqrt(own / other)
                level = self._between.setdefault((name, frozenset(sides)), self._level(name, sides, half) or own / half)
                value, mirrored[name] = level * half, level / half
                self._of_sides.setdefault((name, sides[1]), mirrored[name])
            self._of_sides.setdefault((name, sides[0]), value)
            metrics[name] = metrics[name].scaled_to(value)
        is_first = run.group_in_turns not in self._seen
        self._seen.add(run.group_in_turns)
        return replace(run, metrics=metrics, partner=replace(partner, mirrored=mirrored if is_first else {}))

    def _level(self, name: str, sides: tuple[_Side, _Side], half: float) -> float | None:
        """Between the two, where an earlier pair has given either a level."""
        own, other = (self._of_sides.get((name, side)) for side in sides)
        return other * half if other else own / half if own else None
