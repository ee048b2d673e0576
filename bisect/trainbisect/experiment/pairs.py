"""Two revisions in one environment, so that only their code differs. Whatever judges a pair gets it here."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.selector import Side
from trainbisect.values.revision import Revision

T = TypeVar("T")


class Pair(NamedTuple):
    before: Side
    after: Side

    @property
    def is_apart(self) -> bool:
        return self.before.choice.environment.key != self.after.choice.environment.key

    @property
    def differences(self) -> str:
        return self.before.choice.environment.differences(self.after.choice.environment)


def as_measured(experiment: Experiment, before: Revision, after: Revision) -> Pair:
    """Each in its own environment."""
    return Pair(experiment.selector.side(before), experiment.selector.side(after))


def in_one_environment(
    experiment: Experiment, pair: Pair, attempt: Callable[[Pair], T | None]
) -> tuple[Pair, T | None]:
    """The first shared environment in which `attempt` gives a result, and that result. Failing that, the given pair."""
    before, after = (side.revision for side in pair)
    for old, new in experiment.selector.in_common(before, after) if pair.is_apart else ():
        shared = Pair(Side(before, old), Side(after, new))
        if result := attempt(shared):
            return shared, result
    return pair, None


def is_confounded(experiment: Experiment, pair: Pair) -> bool:
    """Whether the environments differ through no doing of the later revision, which then must not be blamed.

    A revision that itself asks for other dependencies answers for what they do.
    """
    return pair.is_apart and experiment.selector.require_the_same(pair.before.revision, pair.after.revision)


def as_confirmed(experiment: Experiment, before: Revision, after: Revision) -> Pair:
    """In one environment if both have already run in one, and otherwise each in its own."""
    usable = (each for each in experiment.measurements if each.failure is None or each.failure.is_evidence)
    seen = {(each.revision, each.environment) for each in usable}

    def both_ran(pair: Pair) -> bool:
        return all((side.revision.id, side.choice.environment.key) in seen for side in pair)

    return in_one_environment(experiment, as_measured(experiment, before, after), both_ran)[0]
