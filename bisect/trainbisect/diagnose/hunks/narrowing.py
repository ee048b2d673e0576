"""`find --hunks`: from a culprit to the fewest of its hunks whose reversal restores the value from before it."""

import re
from dataclasses import dataclass, replace

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import counted
from trainbisect.blame.bisector import Bisector
from trainbisect.blame.tracing import Reach, trace
from trainbisect.diagnose.hunks.comments import changes_only_comments
from trainbisect.diagnose.hunks.diff import DiffHunk
from trainbisect.diagnose.hunks.needs import Needs
from trainbisect.diagnose.hunks.outline import Outlines
from trainbisect.diagnose.hunks.patch import hunk_text, reported
from trainbisect.diagnose.hunks.suspicion import by_function, chances, reach_of
from trainbisect.diagnose.hunks.trials import NotProved, Trials
from trainbisect.diagnose.hunks.undoing import CulpritDiff
from trainbisect.experiment.pairs import Pair
from trainbisect.experiment.selector import Side
from trainbisect.search.equality import same
from trainbisect.search.subsets import SubsetSearch, TooManyEdits
from trainbisect.values.metric import Failure, finite
from trainbisect.values.options import FindRequest
from trainbisect.values.progress import Phase, Progress
from trainbisect.values.records.search import Change, MetricOutcome, Reversal

# Two traced runs cost as much as bisecting this many hunks.
_FEWEST_TO_TRACE = 5
# A noisy trial first counts as restored when it is nearer the good value. If the proof then shows that part of the
# step remains, a second hunk shares the blame, and the search is repeated with a stricter demand.
_DEMANDS = (0.5, 0.8)
_MOST_BROKEN_IN_A_ROW = 7
_MOST_UNPROVED = 3
_PATCH_WITHHELD = "The patch puts a secret back, so it is neither shown nor saved. Only `find --patch FILE` writes it."


class HunkNarrowing:
    def __init__(self, bisector: Bisector, request: FindRequest, outcome: MetricOutcome, pair: Pair) -> None:
        self._experiment, self._outcome, self._pair = bisector.experiment, outcome, pair
        self._bisector = replace(bisector, allowance=bisector.experiment.budget.used + request.max_hunk_runs)
        self._may_trace = not request.options.run.cold
        self._chances: dict[DiffHunk, float] = {}
        self._search: SubsetSearch[DiffHunk] | None = None

    def with_hunks(self, change: Change) -> Change:
        """The change with its reversal, or with a note on why there is none. The verdict stays as it is."""
        try:
            reversal = self._reversal(change)
        except SetupError as error:
            return self.unproved(change, f"{error.cause} (try: {error.next_step})")
        except (NotProved, TooManyEdits, OSError) as error:
            return self.unproved(change, str(error))
        notes = change.notes if reversal.shareable_patch else (*change.notes, _PATCH_WITHHELD)
        return replace(change, reversal=reversal, notes=notes)

    def unproved(self, change: Change, why: str) -> Change:
        """With the likeliest hunks, going by all that is known so far."""
        hunks = self._search and self._search.smallest
        ranked = sorted(self._chances, key=lambda hunk: (hunk not in (hunks or ()), -self._chances[hunk]))
        likeliest = tuple(map(reported, ranked[: min(_MOST_UNPROVED, len(hunks or ranked))]))
        note = f"No set of hunks was proved, so there is no patch: {why}."
        return replace(change, notes=(*change.notes, note), unproved_hunks=likeliest)

    def _reversal(self, change: Change) -> Reversal:
        experiment, (parent, culprit) = self._experiment, self._pair
        diff, outlines = CulpritDiff(experiment.history, parent.revision, culprit.revision), Outlines()
        reaches = self._reaches(diff)
        self._chances = chances(reaches, change, outlines)
        if change.failures:
            raise NotProved("only some runs fail, so one run cannot tell whether a hunk matters")
        if self._pair.is_apart:
            raise NotProved("no reversal can run, since the two sides cannot share an environment")
        needs = Needs([hunk for hunk, reach in reaches.items() if reach > Reach.UNUSED], diff.roots, outlines)
        trials = Trials(self._bisector, self._outcome.metric, change, self._pair, self._noise(parent))
        for demand in _DEMANDS if trials.by_statistics else _DEMANDS[:1]:
            self._search = SubsetSearch(_Undoing(diff, needs, replace(trials, demand=demand)), self._chances)
            kept = self._search.fewest(by_function(reaches, outlines))
            if kept and (value := trials.proof(diff.without(kept))) is not None:
                kept.sort(key=lambda hunk: (hunk.path, hunk.line))
                return Reversal(tuple(map(reported, kept)), diff.patch(kept), value, len(diff.hunks))
        if kept is not None:
            raise NotProved("the hunks that seemed to restore the value did not do so when run again")
        if isinstance(whole := trials.restores(diff.without(list(reaches))), Failure):
            raise NotProved(f"no reversal that could run restores the value, and the whole one fails ({whole.text})")
        self._chances = {}  # the cause is none of them
        raise NotProved("even undoing every hunk does not restore the value")

    def _reaches(self, diff: CulpritDiff) -> dict[DiffHunk, Reach]:
        hunks = [hunk for hunk in diff.hunks if not _moves_a_waived_pin(hunk, self._pair)]
        hunks = [hunk for hunk in hunks if not changes_only_comments(hunk)]
        reaches, used = dict.fromkeys(hunks, Reach.CALLED), ""
        if self._may_trace and len(hunks) >= _FEWEST_TO_TRACE:
            old, new = (trace(self._experiment, side) for side in self._pair)
            reaches = {hunk: reach_of(hunk, old, new) for hunk in hunks}
            used = f", {sum(reach is Reach.CALLED for reach in reaches.values())} in functions that ran"
        self._experiment.observer.say(f"hunks in {self._pair.after.revision.label}: {len(diff.hunks)}{used}")
        suspects = sum(reach is Reach.CALLED for reach in reaches.values()) or len(hunks)
        progress = Progress(Phase.NARROWING_TO_HUNKS, suspects, suspects.bit_length() + 9)
        self._experiment.observer.searching(self._outcome.metric.name, progress)
        return reaches

    def _noise(self, parent: Side) -> float | None:
        """As in `Trials`."""
        outcome = self._outcome
        if outcome.noise is not None or outcome.metric.noisy is not None:
            return outcome.noise if outcome.noise is not None else None if outcome.metric.noisy else 0.0
        runs = [each for each in self._experiment.measurements if each.revision == parent.revision.id]
        values = finite(each.value(outcome.metric.name) for each in runs)
        return 0.0 if all(same(values[0], value) for value in values) else None


@dataclass
class _Undoing:
    """The trials as the search for a subset sees them."""

    diff: CulpritDiff
    needs: Needs
    trials: Trials
    broken_in_a_row: int = 0

    def restores(self, edits: frozenset[DiffHunk]) -> bool | None:
        answer = self.trials.restores(self.diff.without(edits))
        if not isinstance(answer, Failure):
            self.broken_in_a_row = 0
            return answer
        self.broken_in_a_row += 1
        if self.broken_in_a_row >= _MOST_BROKEN_IN_A_ROW:
            tried = counted(self.broken_in_a_row, "trial")
            raise NotProved(f"no further reversal can run: {tried} in a row broke, the last with {answer.text}")
        self.needs.learn(edits, answer)
        return None

    def completed(self, edits: frozenset[DiffHunk]) -> frozenset[DiffHunk]:
        return self.needs.completed(edits)

    def can_run(self, edits: frozenset[DiffHunk]) -> bool:
        return self.needs.can_run(edits)


def _moves_a_waived_pin(hunk: DiffHunk, pair: Pair) -> bool:
    """Whether it edits a pin that is waived. Undoing it would only make the tree refuse the environment."""
    names = {name for side in pair for name in side.choice.waived}
    if not names or not hunk.blocks:
        return False
    pin = "|".join(re.escape(name).replace(r"\-", "[-_.]") for name in names)
    return re.search(rf"(?im)^[-+].*\b(?:{pin})\s*[<>=!~]=?\s*\d", hunk_text(hunk)) is not None
