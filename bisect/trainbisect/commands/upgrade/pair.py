"""The two sides of `compare` and `explain`: two revisions, or the environments before and after an upgrade."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from trainbisect.commands.upgrade.mixes import Upgrade, for_mixes
from trainbisect.commands.upgrade.two_environments import two_interpreters
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.opening import open_experiment
from trainbisect.values.budget import Budget
from trainbisect.values.options import Options
from trainbisect.values.progress import Observer
from trainbisect.values.revision import Revision


@dataclass(frozen=True)
class OpenedPair:
    experiment: Experiment
    revisions: tuple[Revision, Revision]
    notes: tuple[str, ...] = ()
    untried: tuple[str, ...] = ()  # as in ComparisonRecord


@contextmanager
def open_pair(names: tuple[str, str], options: Options, budget: Budget, observer: Observer) -> Iterator[OpenedPair]:
    if not options.history.is_upgrade:
        with open_experiment(options, budget, observer) as experiment:
            yield OpenedPair(experiment, (experiment.history.resolve(names[0]), experiment.history.resolve(names[1])))
        return
    sides = two_interpreters(options, observer)
    upgrade = Upgrade(str(sides.good), str(sides.bad))
    with open_experiment(for_mixes(options), budget, observer, (upgrade, upgrade.pool)) as experiment:
        ends = sides.titled(upgrade.revisions[0], upgrade.revisions[-1])
        untried = (sides.doubt,) if sides.doubt else ()
        yield OpenedPair(experiment, ends, (upgrade.differences, *sides.notes), untried)
