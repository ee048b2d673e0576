"""`find --hunks`: from a culprit to the fewest of its hunks whose reversal restores the value from before it."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace

from trainbisect.base.errors import SetupError
from trainbisect.blame.bisector import Bisector
from trainbisect.blame.shortcuts.tracing import Reach, Trace, trace
from trainbisect.diagnose.hunks.dependencies import interdependent
from trainbisect.diagnose.hunks.diff import DiffHunk
from trainbisect.diagnose.hunks.patch import hunk_text
from trainbisect.diagnose.hunks.trials import NotProved, Trials
from trainbisect.diagnose.hunks.undoing import CulpritDiff
from trainbisect.experiment.pairs import Pair
from trainbisect.experiment.selector import Side
from trainbisect.search.equality import same
from trainbisect.search.subsets import SubsetSearch, TooManyEdits
from trainbisect.values.metric import finite
from trainbisect.values.progress import Phase, Progress
from trainbisect.values.records.search import Change, Hunk, MetricOutcome, Reversal

# Two traced runs cost as much as bisecting this many hunks.
_FEWEST_TO_TRACE = 5
# A noisy trial first counts as restored when it is nearer the good value. If the proof then shows that part of the
# step remains, a second hunk shares the blame, and the search is repeated with a stricter demand.
_DEMANDS = (0.5, 0.8)


def with_hunks(bisector: Bisector, change: Change, outcome: MetricOutcome, pair: Pair, may_trace: bool) -> Change:
    """The change with its reversal, or with a note on why there is none. The verdict stays as it is."""
    try:
        return replace(change, reversal=_reversal(bisector, change, outcome, pair, may_trace))
    except SetupError as error:
        why = f"{error.cause} (try: {error.next_step})"
    except (NotProved, TooManyEdits, OSError) as error:
        why = str(error)
    return replace(change, notes=(*change.notes, f"No set of hunks was proved, so there is no patch: {why}."))


def _reversal(bisector: Bisector, change: Change, outcome: MetricOutcome, pair: Pair, may_trace: bool) -> Reversal:
    experiment, (parent, culprit) = bisector.experiment, pair
    if change.failures:
        raise NotProved("only some runs fail, so one run cannot tell whether a hunk matters")
    if pair.is_apart:
        raise NotProved("the two sides cannot run in one environment")
    diff = CulpritDiff(experiment.history, parent.revision, culprit.revision)
    hunks = [hunk for hunk in diff.hunks if not _moves_a_waived_pin(hunk, pair)]
    tiers, used = [hunks], ""
    if may_trace and len(hunks) >= _FEWEST_TO_TRACE:
        old, new = (trace(experiment, side) for side in pair)
        reaches = {hunk: _reach(hunk, old, new) for hunk in hunks}
        called, *others = ([each for each in hunks if reaches[each] is reach] for reach in sorted(Reach, reverse=True))
        # A trial that breaks tells little, so the hunks that look safe to undo alone go first.
        risky = interdependent([hunk for hunk in hunks if reaches[hunk] is not Reach.UNUSED])
        tiers = [[each for each in called if each not in risky], [each for each in called if each in risky], *others]
        used = f", {len(called)} in functions that ran"
    experiment.observer.say(f"hunks in {culprit.revision.label}: {len(diff.hunks)}{used}")
    trials = Trials(bisector, outcome.metric, change, pair, _is_noisy(bisector, outcome, parent))
    for demand in _DEMANDS if trials.by_statistics else _DEMANDS[:1]:
        kept = _fewest(diff, tiers, replace(trials, demand=demand))
        if kept and (value := trials.proof(diff.without(kept))) is not None:
            kept.sort(key=lambda hunk: (hunk.path, hunk.line))
            undone = tuple(Hunk(hunk.path, hunk.line, hunk_text(hunk)) for hunk in kept)
            return Reversal(undone, diff.patch(kept), value, len(diff.hunks))
    if kept is None:
        raise NotProved("even undoing every hunk does not restore the value")
    raise NotProved("the hunks that seemed to restore the value did not do so when run again")


def _fewest(diff: CulpritDiff, tiers: Sequence[Sequence[DiffHunk]], trials: Trials) -> list[DiffHunk] | None:
    def tell(progress: Progress) -> None:
        progress = replace(progress, phase=Phase.NARROWING_TO_HUNKS)
        trials.bisector.experiment.observer.searching(trials.metric.name, progress)

    suspects = len(next(filter(None, tiers), ()))
    tell(Progress(Phase.NARROWING, suspects, suspects.bit_length() + 3))
    search: SubsetSearch[DiffHunk] = SubsetSearch(lambda hunks: trials.restores(diff.without(hunks)), tell)
    return search.fewest(tiers, lambda hunk: hunk.path)


def _reach(hunk: DiffHunk, old: Trace, new: Trace) -> Reach:
    """The greater of the two sides', since a function that the culprit deleted ran only before it."""
    if not hunk.blocks:
        return max(each.reach(hunk.path, 1, sys.maxsize) for each in (old, new))
    spans = [span for block in hunk.changes for span in ((old, block.old), (new, block.new))]
    return max(each.reach(hunk.path, lines.start + 1, lines.stop) for each, lines in spans if lines)


def _is_noisy(bisector: Bisector, outcome: MetricOutcome, parent: Side) -> bool:
    if outcome.noise is not None:
        return outcome.noise > 0
    if outcome.metric.noisy is not None:
        return outcome.metric.noisy
    runs = [each for each in bisector.experiment.measurements if each.revision == parent.revision.id]
    values = finite(each.value(outcome.metric.name) for each in runs)
    return not all(same(values[0], value) for value in values)


def _moves_a_waived_pin(hunk: DiffHunk, pair: Pair) -> bool:
    """Whether it edits a pin that is waived. Undoing it would only make the tree refuse the environment."""
    names = {name for side in pair for name in side.choice.waived}
    if not names or not hunk.blocks:
        return False
    pin = "|".join(re.escape(name).replace(r"\-", "[-_.]") for name in names)
    return re.search(rf"(?im)^[-+].*\b(?:{pin})\s*[<>=!~]=?\s*\d", hunk_text(hunk)) is not None
