"""Once a noisy step is found: is there a sign of another on one side of it?

Each side is judged by its own noise. A wait that slows every step also steadies it, and memory that grows a
hundredfold stops wavering, so the noise of the two together describes neither.
"""

import math

from trainbisect.search.noisy.belief import Belief
from trainbisect.search.noisy.first_runs import steady
from trainbisect.search.noisy.kalman import MACHINE_PRIOR
from trainbisect.search.runs import Runs, SearchStopped
from trainbisect.values.progress import Phase, Progress

# In standard errors, how far apart the ends of a side are: worth a few more runs, and worth another search.
_HINT, _PROOF = 2.0, 3.0
# In multiples of the noise: a second step that the first few runs show, and one that a dozen more can exclude.
_CLEAR_OF_NOISE, _CHEAP_TO_EXCLUDE = 5.0, 1.7
_MOST_ROUNDS = 8  # of four runs each, spent on a hint
_OWN_NOISE = 0.1  # the chance that a side's noise is not that of the whole


def remainder(runs: Runs, low: int, high: int, whole: Belief, found: float, min_effect: float) -> float:
    """The change from `low` to `high`, beside a step of size `found`; zero unless it is real and worth finding."""
    if low == high:
        return 0.0
    machine = (1 - _OWN_NOISE) * whole.machine + _OWN_NOISE * MACHINE_PRIOR
    side = Belief(low, high, steady(runs.readings), machine=machine, scale=whole.scale)
    smallest = whole.scale.step_for(min_effect)
    for rounds_left in reversed(range(_MOST_ROUNDS + 1)):
        rest, error = abs(side.step), math.sqrt(side.step_variance)
        hinted = rest >= max(smallest, _HINT * error)
        if hinted and (rest >= _PROOF * error or not rounds_left):
            return rest
        if not rounds_left or (not hinted and rest + _HINT * error < _obvious(side.noise, found, smallest)):
            break
        try:
            for turn in range(4):
                progress = Progress(Phase.CHECKING_THE_REST, 1, 4 - turn)
                side.add(runs.take(runs.in_turn(low, high, len(side.readings)), progress))
        except SearchStopped:
            break
    return 0.0


def _obvious(noise: float, found: float, smallest: float) -> float:
    """The size of a second step that must not be missed: as large as the first, or well clear of the noise."""
    size = max(2 * smallest, min(found, _CLEAR_OF_NOISE * noise))
    return size if size >= _CHEAP_TO_EXCLUDE * noise else math.inf
