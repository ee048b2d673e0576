"""Counts a step of two revisions line by line, and names the line behind each count that moved."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from trainbisect.diagnose.profile.edits import Edits
from trainbisect.diagnose.profile.hotspots import Located
from trainbisect.diagnose.profile.stacks import Costs, Stack, changes, grouped, summed
from trainbisect.diagnose.watching import NotWatched, Watching
from trainbisect.experiment.ends import require_usable
from trainbisect.experiment.pairs import Pair
from trainbisect.experiment.selector import Side
from trainbisect.runner.counting import counted_process
from trainbisect.values.change import relative_change
from trainbisect.values.counts import COUNTS, LEAST_MOVE
from trainbisect.values.measurement import Measurement
from trainbisect.values.records.explanation import Explanation
from trainbisect.values.records.profile import CountedLine
from trainbisect.values.workload import Workload

_LEAST_SHARE, _MOST_LINES = 0.2, 2  # for each count
_WATCHED = "the counts of one step"


@dataclass(frozen=True)
class _CountedRun:
    run: Measurement
    lines: dict[str, Costs]  # by count


def with_counts(watching: Watching, pair: Pair, so_far: Explanation, first: tuple[str, ...] = ()) -> Explanation:
    """`first` are the counts that a search was about. They are explained however little they moved."""
    experiment = watching.experiment
    if (workload := experiment.workload.counted(by_line=True)) is None:
        return so_far
    sides = []
    for side in pair:
        sides.append(counted := _counted(watching, side, workload))
        if experiment.workload.counting:
            require_usable(side.revision, counted.run)
        if counted.run.failure:
            raise NotWatched(counted.run.failure.text)
    good, bad = sides
    moved = [name for name in dict.fromkeys([*first, *COUNTS]) if _has_moved(name, good.run, bad.run, name in first)]
    found = [line for name in moved for line in _lines(name, good, bad)]
    edits = Edits(experiment.history, pair.before.revision, pair.after.revision, found)
    notes = tuple(note for note in bad.run.notes if note not in so_far.notes)
    return so_far.with_watched(_WATCHED, counts=edits.linked(found), notes=notes)


def _counted(watching: Watching, side: Side, workload: Workload) -> _CountedRun:
    run = watching.run(side, "counting, line by line, a step of", {}, workload)
    report = counted_process(run.events)
    stacks = [(Stack(run.names.frames(raw)), Counter(its)) for raw, its in (report["lines"] if report else ())]
    lines = {name: summed((stack, its[name]) for stack, its in stacks if its[name] and stack.places) for name in COUNTS}
    return _CountedRun(run.measurement, dict(lines))


def _has_moved(name: str, good: Measurement, bad: Measurement, was_asked: bool) -> bool:
    if not (good.has(name) and bad.has(name)):
        return False
    tolerance = COUNTS[name].tolerance
    if tolerance is None and not was_asked:  # its other side shows in the arithmetic of fp32, or in all of it
        return False
    move = abs(relative_change(good.value(name), bad.value(name)))
    return move > (0 if was_asked else min(LEAST_MOVE, tolerance or 0))


def _lines(name: str, good: _CountedRun, bad: _CountedRun) -> Iterator[Located[CountedLine]]:
    """Two revisions' lines match by their text, and a line that was edited cancels out within its function."""
    before, after = (side.run.metrics[name].value for side in (good, bad))
    sign, costs = (1, bad.lines[name]) if after > before else (-1, good.lines[name])
    by_function = changes(good.lines[name], bad.lines[name], lambda stack: stack.places[-1].key)
    by_line = changes(good.lines[name], bad.lines[name], lambda stack: (stack.places[-1].key, stack.places[-1].code))
    whole = sum(sign * change for change in by_function.values() if sign * change > 0)
    ranked = sorted(by_function, key=lambda function: -sign * by_function[function])[:_MOST_LINES]
    found = CountedLine(function=None, path=None, line=None, metric=name, good=before, bad=after)
    if not whole:
        yield Located(found, (), sign > 0)
    for at, function in enumerate(ranked if whole else ()):
        share = sign * by_function[function] / whole
        if at and share < _LEAST_SHARE:
            return
        key = max((each for each in by_line if each[0] == function), key=lambda each: sign * by_line[each])
        stacks = grouped(costs, lambda stack: tuple(reversed(stack.places)))
        frames = max((each for each in stacks if (each[0].key, each[0].code) == key), key=stacks.__getitem__)
        frame = frames[0]
        line = replace(found, function=frame.function, path=frame.path, line=frame.line, code=frame.code or None)
        yield Located(replace(line, share=round(share, 3)), frames, sign > 0)
