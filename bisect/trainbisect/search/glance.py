"""The pair test at a loose risk and with few runs, for checks that only steer."""

from dataclasses import dataclass, replace

from trainbisect.search.likelihoods.choice import likelihoods_for
from trainbisect.search.pair_test import Effects, PairAnswer, Question, differ
from trainbisect.search.runs import Runs
from trainbisect.search.table import Table
from trainbisect.search.thresholds import LIKELY, LOOSE_RISK
from trainbisect.search.types import Positions
from trainbisect.values.evidence import Evidence
from trainbisect.values.metric import Value
from trainbisect.values.progress import Phase, Progress


@dataclass(frozen=True)
class Glance:
    answer: PairAnswer = PairAnswer.MORE_RUNS
    is_likely: bool = False  # whether one of the changes is more likely than not


def first_value(runs: Runs, position: int, phase: Phase) -> Value | None:
    """What the revision usually gives, after one run if it has had none. None if no run can be made."""
    if not runs.table.at(position):
        runs.make(runs.at([position], Evidence.HINT), Progress(phase, 1, 1))
    return runs.table.usual_at(position) if runs.table.at(position) else None


def glance(
    runs: Runs,
    pair: Positions,
    effects: Effects,
    most_runs: int,
    noise: float | None = None,
    evidence: Evidence = Evidence.HINT,
    phase: Phase = Phase.CHECKING_THE_REST,
) -> Glance:
    """Whether the second revision differs from the first by one of the effects. `noise` is as in `Settings`."""
    question, seen = Question(effects, LOOSE_RISK, LIKELY, 1 - LOOSE_RISK), Glance()
    for runs_left in reversed(range(most_runs + 1)):
        usable = (each for each in runs.table.readings if each.position in pair and each.evidence >= evidence)
        table = Table(1, (replace(each, position=pair.index(each.position)) for each in usable))
        for likelihood in likelihoods_for(table, runs.is_noisy)[:1]:
            belief = likelihood.belief(table, replace(runs.settings, noise=noise))
            is_likely = belief.chance_of_change > 0.5 and belief.chance_of(effects) > 0.5
            seen = Glance(differ(belief, belief.bet(table.ends, 0), question), is_likely)
        if seen.answer is not PairAnswer.MORE_RUNS or not runs_left:
            break
        # The latest runs show how fast the machine is now, so a revision that lacks one of those goes first.
        latest = {each.position for each in table.readings if each.group == table.readings[-1].group}
        lacking = [pair[side] for side in table.ends if side not in latest]
        requests = runs.at(lacking[-1:], evidence) if lacking else runs.in_turn(pair, evidence)
        if not runs.make(requests, Progress(phase, 1, runs_left)):
            break
    return seen
