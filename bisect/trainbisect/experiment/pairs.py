"""Two revisions whose environments differ in nothing that they did not ask for. Whatever judges a pair gets it here."""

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


PairOf = Callable[[Revision], Pair]  # gives a culprit's


def as_measured(experiment: Experiment, before: Revision, after: Revision) -> Pair:
    """Each in its own environment."""
    return Pair(experiment.selector.side(before), experiment.selector.side(after))


def is_aligned(experiment: Experiment, pair: Pair) -> bool:
    """Whether the environments differ in nothing, or only in what the two commits ask for."""
    return not pair.is_apart or experiment.selector.differ_as_asked(pair.before.choice, pair.after.choice)


def aligned(experiment: Experiment, pair: Pair, attempt: Callable[[Pair], T | None]) -> tuple[Pair, T | None]:
    """The first aligned pair for which `attempt` gives a result, and that result. Failing that, the given pair."""
    before, after = (side.revision for side in pair)
    for old, new in () if is_aligned(experiment, pair) else experiment.selector.in_common(before, after):
        shared = Pair(Side(before, old), Side(after, new))
        if result := attempt(shared):
            return shared, result
    return pair, None


def is_confounded(experiment: Experiment, pair: Pair) -> bool:
    """Whether the environments differ through no doing of the later revision, which then must not be blamed.

    A release that itself asks for other dependencies answers for what they do.
    """
    before, after = (side.revision for side in pair)
    return not is_aligned(experiment, pair) and (after.is_commit or experiment.selector.require_the_same(before, after))


def as_confirmed(experiment: Experiment, before: Revision, after: Revision) -> Pair:
    """Aligned if both have already run so, and otherwise each in its own environment."""
    usable = (each for each in experiment.measurements if each.failure is None or each.failure.is_evidence)
    seen = {(each.revision, each.environment) for each in usable}

    def both_ran(pair: Pair) -> bool:
        return all((side.revision.id, side.choice.environment.key) in seen for side in pair)

    return aligned(experiment, as_measured(experiment, before, after), both_ran)[0]
