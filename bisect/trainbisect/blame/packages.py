"""Where a commit moves its dependencies: which of them, if any, made the change?"""

from contextlib import suppress
from dataclasses import replace

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import counted, number_text
from trainbisect.blame.bisector import Bisector
from trainbisect.environments.installation import Installation
from trainbisect.experiment.pairs import Pair
from trainbisect.experiment.selector import Side
from trainbisect.values.change import same_way
from trainbisect.values.metric import Failure, Metric, Value, is_number
from trainbisect.values.records.search import Verdict


def packages_note(bisector: Bisector, pair: Pair, metric: Metric, values: tuple[Value, Value]) -> str:
    """The earlier code is run with more and more of the later packages. Single runs steer, and the pair test proves."""
    before, after = (side.revision.label for side in pair)
    moves = f"{after} also moves its dependencies ({pair.differences})"
    bisector.experiment.observer.say(f"{moves}; trying them with the code of {before}")
    with suppress(SetupError), bisector.experiment.budget.until_interrupted():
        closest = _closest(bisector, pair, metric, values)
        result = bisector.compare(closest, metric)
        if result.verdict is Verdict.FOUND and same_way(result.steps[0].values, values):
            old, new = (
                each.text if isinstance(each, Failure) else number_text(each) for each in result.steps[0].values
            )
            effect = f"{closest.differences} takes {metric.name} from {old} to {new}"
            return f"A dependency did it: with the code of {before}, {effect}."
        if result.verdict is Verdict.NO_CHANGE:
            return f"{moves}, but they do not make this change with the code of {before}."
    return f"{moves}, which may be the cause."


def _closest(bisector: Bisector, pair: Pair, metric: Metric, values: tuple[Value, Value]) -> Pair:
    """The two mixes between which the change lies. The ends, if the last shows no such change."""
    experiment, revision = bisector.experiment, pair.before.revision
    old, new = (side.choice.installation for side in pair)
    has = old.environment.packages
    names = [name for name, version in sorted(new.environment.packages.items()) if has.get(name, version) != version]
    names += sorted(new.environment.packages.keys() - has.keys())

    def side_in(mix: Installation, count: int) -> Side:
        title = f"{revision.label} with {counted(count, 'new package')}"
        return Side(replace(revision, title=title), experiment.selector.moved(revision, mix))

    sides = {0: pair.before, (high := len(names) or 1): side_in(new, len(names))}

    def shows_it(side: Side) -> bool:
        value = experiment.measure(side.revision, side.choice).value(metric.name)
        if is_number(value) and is_number(values[0]) and is_number(values[1]):
            return abs(value - values[1]) < abs(value - values[0])
        return same_way((values[0], value), values)

    low = 0
    if high > 1 and experiment.budget.left and shows_it(sides[high]):
        while high - low > 1 and experiment.budget.left:
            middle = (low + high) // 2
            sides[middle] = side_in(experiment.pool.with_packages_of(old, new, names[:middle]), middle)
            low, high = (low, middle) if shows_it(sides[middle]) else (middle, high)
    return Pair(sides[low], sides[high])
