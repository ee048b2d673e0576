"""Once a noisy step is found: is there a sign of another on one side of it?

Each side is judged by its own noise. A wait that slows every step also steadies it, and memory that grows a
hundredfold stops wavering, so the noise of the two together describes neither.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from trainbisect.search.noisy.belief import Belief
from trainbisect.search.noisy.first_runs import steady
from trainbisect.search.noisy.kalman import MACHINE_PRIOR
from trainbisect.search.runs import Runs, SearchStopped
from trainbisect.search.types import Reading
from trainbisect.values.progress import Phase, Progress

# In standard errors, how far apart the ends of a side are: worth a few more runs, and worth another search.
_HINT, _PROOF = 2.0, 3.0
# In multiples of the noise: a second step that the first few runs show, and one that a dozen more can exclude.
_CLEAR_OF_NOISE, _CHEAP_TO_EXCLUDE = 5.0, 1.7
_MOST_ROUNDS = 8  # of four runs each, spent on a hint
_NEAR_AN_END = 1 / 8  # of a side's length
_OWN_NOISE = 0.1  # the chance that a side's noise is not that of the whole


def remainder(runs: Runs, low: int, high: int, whole: Belief, gap: Belief, found: Belief, min_effect: float) -> float:
    """The change from `low` to `high`; zero unless it is real and worth finding.

    It is a part of `whole`. `gap` compares the ends of that, and `found` the two sides of its step.
    """
    if low == high:
        return 0.0
    machine = (1 - _OWN_NOISE) * whole.machine + _OWN_NOISE * MACHINE_PRIOR
    side = Belief(low, high, _with_stand_ins(steady(runs.readings), low, high), machine=machine, scale=whole.scale)
    smallest = whole.scale.step_for(min_effect)
    # After an interrupt the side's own ends may never have run together. The gap less the step then has to serve.
    groups = [{each.group for each in runs.readings if each.position == end} for end in (low, high)]
    is_split = not groups[0] & groups[1]
    unexplained = abs(gap.step - found.step) + _HINT * math.sqrt(gap.step_variance + found.step_variance)
    for rounds_left in reversed(range(_MOST_ROUNDS + 1)):
        rest, error = abs(side.step), math.sqrt(side.step_variance)
        hinted = rest >= max(smallest, _HINT * error)
        if hinted and (rest >= _PROOF * error or not rounds_left):
            return rest
        most = min(rest + _HINT * error, unexplained if is_split else math.inf)
        if not rounds_left or (not hinted and most < _obvious(side.noise, abs(found.step), smallest)):
            break
        try:
            for runs_left in range(2 if is_split and not hinted else 4, 0, -1):
                progress = Progress(Phase.CHECKING_THE_REST, 1, runs_left)
                side.add(runs.take(runs.in_turn(low, high, len(side.readings)), progress))
        except SearchStopped:
            break
    return 0.0


def _with_stand_ins(readings: Sequence[Reading], low: int, high: int) -> list[Reading]:
    """In a timing group that lacks an end, as after an interrupt, its near neighbours stand in for it."""
    run = {(each.group, each.position) for each in readings}

    def moved(reading: Reading) -> Reading:
        end = min(low, high, key=lambda at: abs(at - reading.position))
        is_near = low < reading.position < high and abs(end - reading.position) <= _NEAR_AN_END * (high - low)
        return replace(reading, position=end) if is_near and (reading.group, end) not in run else reading

    return list(map(moved, readings))


def _obvious(noise: float, found: float, smallest: float) -> float:
    """The size of a second step that must not be missed: as large as the first, or well clear of the noise."""
    size = max(2 * smallest, min(found, _CLEAR_OF_NOISE * noise))
    return size if size >= _CHEAP_TO_EXCLUDE * noise else math.inf
