"""Compares how two sides train: which parameters, with which optimizer and schedule, and how far in one update."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set

from trainbisect.base.formatting import counted, listed, number_text
from trainbisect.diagnose.behaviour.recording import Behaviour, Call, Update
from trainbisect.values.records.explanation import Aspect, Difference

_MOST_NAMES = 3
_SIZE_TOLERANCE = 0.1  # it is estimated from a sample of the weights
_SETTING_NAMES = {"lr": "the learning rate"}


def training_differences(good: Behaviour, bad: Behaviour, same_start: bool) -> list[Difference]:
    found = [each for old, new in zip(good.calls, bad.calls, strict=False) for each in _gradients(old, new)]
    for old, new in zip(good.updates, bad.updates, strict=False):
        found += [*_optimizer(old, new, _all_names(good) & _all_names(bad)), *_schedule(old, new)]
        found += _size(old.size, new.size) if same_start else ()
    if len(good.updates) != len(bad.updates):
        which = "An optimizer" if good.updates and bad.updates else "The optimizer"
        summary = f"{which} {'no longer updates' if len(good.updates) > len(bad.updates) else 'now updates'} weights."
        found.append(Difference(Aspect.UPDATE, summary, *(str(len(each.updates)) for each in (good, bad))))
    return list(dict.fromkeys(found))


def _all_names(side: Behaviour) -> set[str]:
    reached = {event.name for call in side.calls for event in call.events if event.what == "weight-gradient"}
    return reached.union(*(call.without_gradient or () for call in side.calls))


def _gradients(old: Call, new: Call) -> Iterator[Difference]:
    had, has = ({event.name for event in call.events if event.what == "weight-gradient"} for call in (old, new))
    if lost := had & set(new.without_gradient or ()):
        yield Difference(Aspect.TRAINABLE, f"Gradients no longer reach {_named(lost)}.", "gradient", "none")
    if gained := has & set(old.without_gradient or ()):
        yield Difference(Aspect.TRAINABLE, f"Gradients now reach {_named(gained)}.", "none", "gradient")


def _optimizer(good: Update, bad: Update, lasting: Set[str]) -> Iterator[Difference]:
    """`lasting` are the parameters that the models of both sides have."""
    if good.optimizer != bad.optimizer:
        summary = f"The optimizer is now {bad.optimizer}, in place of {good.optimizer}."
        yield Difference(Aspect.OPTIMIZER, summary, good.optimizer, bad.optimizer)
    old, new = ({name: group.settings for group in side.groups for name in group.parameters} for side in (good, bad))
    # With as many on both sides, those that only one side's model has were renamed.
    moved = (old.keys() ^ new.keys()) & lasting if len(old) == len(new) else old.keys() ^ new.keys()
    if moved:
        sizes = [counted(len(each), "parameter") for each in (old, new)]
        for when, names in (("no longer", moved & old.keys()), ("now also", moved & new.keys())):
            if names:
                yield Difference(Aspect.OPTIMIZER, f"The optimizer {when} holds {_named(names)}.", *sizes)
    elif not old.keys() & new.keys():
        new = dict(zip(old, new.values(), strict=True))
    shared, changed = old.keys() & new.keys(), defaultdict(set)
    for name in shared:
        for setting, value in old[name].items():
            # A scheduler's `initial_lr` is news only where `lr` hides it, as at the start of a warm-up.
            is_repeat = setting == "initial_lr" and old[name].get("lr") != new[name].get("lr")
            if new[name].get(setting, value) != value and not is_repeat:
                changed[setting, value, new[name][setting]].add(name)
    for (setting, before, after), its in sorted(changed.items()):
        which = "" if its == shared else f", for {_named(its)}"
        name = f"{_SETTING_NAMES[setting]} ({setting})" if setting in _SETTING_NAMES else setting
        summary = f"The optimizer's settings differ: {name} went from {before} to {after}{which}."
        yield Difference(Aspect.OPTIMIZER, summary, f"{setting}={before}", f"{setting}={after}")


def _schedule(good: Update, bad: Update) -> Iterator[Difference]:
    if good.schedule and bad.schedule:
        old, new = _shape(good.schedule), _shape(bad.schedule)
        apart = (step for step in old if not math.isclose(old[step], new.get(step, old[step]), rel_tol=1e-3))
        if (step := next(apart, None)) is not None:
            before, after = good.schedule[step], bad.schedule[step]
            when = f"after {counted(step, 'step')}"
            summary = f"The schedule differs: {when} the learning rate was {before}, and is now {after}."
            yield Difference(Aspect.SCHEDULE, summary, before, after)
    elif good.schedule or bad.schedule:
        summary = f"The learning rate {'no longer has' if good.schedule else 'now has'} a scheduler."
        yield Difference(Aspect.SCHEDULE, summary, *("scheduled" if each.schedule else "none" for each in (good, bad)))


def _shape(schedule: Mapping[int, str]) -> dict[int, float]:
    """As shares of its highest rate, since another rate with the same schedule is told as a setting."""
    highest = max(map(float, schedule.values())) or 1.0
    return {step: float(rate) / highest for step, rate in sorted(schedule.items())}


def _size(old: float, new: float) -> Iterator[Difference]:
    if math.isfinite(old + new) and not math.isclose(old, new, rel_tol=_SIZE_TOLERANCE):
        before, after = number_text(old, 3), number_text(new, 3)
        summary = f"The first update moved a typical weight by {before}, and now moves it by {after}."
        yield Difference(Aspect.UPDATE, summary, before, after)


def _named(parameters: Set[str]) -> str:
    return listed(sorted(parameters), _MOST_NAMES)
