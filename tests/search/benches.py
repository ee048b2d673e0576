"""Simulated histories for the search's tests."""

import math
import random

from trainbisect.search.types import Reading
from trainbisect.values.budget import OUT_OF_RUNS
from trainbisect.values.measurement import WorkerId
from trainbisect.values.metric import Failure, FailureKind

CRASH = Failure(FailureKind.CRASH, "RuntimeError: boom")
OTHER_CRASH = Failure(FailureKind.CRASH, "SyntaxError")
NO_LOSS = Failure(FailureKind.NO_METRIC, "no loss")
NO_DEPENDENCY = Failure(FailureKind.SETUP, "no tokenizers")


def levels(first, later=None):
    """A history that starts at `first` and takes each value of `later` from its position on."""
    changes = {0: first, **(later or {})}
    return lambda position: changes[max(start for start in changes if start <= position)]


class OneWorker:
    """A source of readings, made from a function of a position and the one that it is drawn against."""

    why_no_more = OUT_OF_RUNS

    def __init__(self, read):
        self.read, self.told, self.said = read, [], []
        self.tell, self.say, self.drop_hints = self.told.append, self.said.append, self.said.append

    def workers(self, timed):
        return [WorkerId()]

    def measure(self, requests):
        return [self.read(each.position, each.drawn_against) for each in requests]


class Bench(OneWorker):
    """Measures a history with seeded noise. `machine(value, run, rng)` may disturb each value further."""

    def __init__(self, history, noise=0.0, seed=0, machine=None):
        super().__init__(self)
        self.history, self.noise, self.rng, self.machine = history, noise, random.Random(seed), machine
        self.readings = []

    def __call__(self, position, drawn_against=None):
        self.is_repeat = position in self.positions
        value, run = self.history(position), len(self.readings)
        if not isinstance(value, Failure):
            value *= math.exp(self.rng.gauss(0, self.noise))
            value = self.machine(value, run, self.rng) if self.machine else value
        self.readings.append(Reading(position, value, run=run, drawn_against=drawn_against))
        return self.readings[-1]

    @property
    def positions(self):
        return [reading.position for reading in self.readings]


def unsteady(value, run, rng):
    return value * (1 + 0.08 * math.sin(run / 10)) * (0.6 if rng.random() < 0.05 else 1)


def flaky(share, result=CRASH):
    return lambda value, run, rng: result if rng.random() < share else value


def rounded(value, run, rng):
    return round(value, 1)


def suspects(finding):
    return [step.suspects for step in finding.steps]


def blamed(finding):
    return [step.suspects[0] for step in finding.steps if step.settled and len(step.suspects) == 1]
