"""`find --hunks`: from a culprit to the fewest of its hunks whose reversal restores the value from before it."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace

from trainbisect.driver.hunks.trials import OutOfRuns, Trials
from trainbisect.driver.inquiry import Inquiry
from trainbisect.driver.shortcuts.tracing import trace
from trainbisect.driver.sides import Side
from trainbisect.errors import SetupError
from trainbisect.history.hunks import HunkHistory
from trainbisect.history.hunks_diff import Piece
from trainbisect.history.hunks_names import entangled
from trainbisect.history.hunks_patch import piece_text
from trainbisect.search.equality import finite, same
from trainbisect.search.runs import OUT_OF_RUNS
from trainbisect.search.subsets import MOST_KEPT, SubsetSearch, TooMany
from trainbisect.search.terms import Progress
from trainbisect.values.trace import Reach, Trace
from trainbisect.values.verdict import Change, Hunk, MetricOutcome, Reversal

# Two traced runs cost as much as bisecting this many hunks.
_FEWEST_TO_TRACE = 5
# A noisy trial first counts as restored when it is nearer the good value. If the proof then shows that part of the
# step remains, a second hunk shares the blame, and the search is repeated with a stricter demand.
_DEMANDS = (0.5, 0.8)


class _NotProved(Exception):
    """The message is for the user."""


def with_hunks(
    inquiry: Inquiry, change: Change, outcome: MetricOutcome, sides: tuple[Side, Side], may_trace: bool
) -> Change:
    """The change with its reversal, or with a note on why there is none. The verdict stays as it is."""
    try:
        return replace(change, reversal=_reversal(inquiry, change, outcome, sides, may_trace))
    except OutOfRuns:
        why = OUT_OF_RUNS
    except TooMany:
        why = f"it takes more than {MOST_KEPT} hunks to restore the value"
    except SetupError as error:
        why = f"{error.cause} (try: {error.next_step})"
    except (_NotProved, OSError) as error:
        why = str(error)
    return replace(change, notes=(*change.notes, f"No set of hunks was proved, so there is no patch: {why}."))


def _reversal(
    inquiry: Inquiry, change: Change, outcome: MetricOutcome, sides: tuple[Side, Side], may_trace: bool
) -> Reversal:
    laboratory, (parent, culprit) = inquiry.laboratory, sides
    if parent.placement.installation != culprit.placement.installation:
        raise _NotProved("the two sides cannot run in one environment")
    history = HunkHistory(laboratory.history, parent.revision, culprit.revision)
    pieces = [piece for piece in history.pieces if not _moves_a_waived_pin(piece, sides)]
    tiers, used = [pieces], ""
    if may_trace and len(pieces) >= _FEWEST_TO_TRACE:
        old, new = (trace(laboratory, side.revision, side.placement) for side in sides)
        reaches = {piece: _reach(piece, old, new) for piece in pieces}
        called, *others = ([each for each in pieces if reaches[each] is reach] for reach in sorted(Reach, reverse=True))
        # A trial that breaks tells little, so the hunks that look safe to undo alone go first.
        risky = entangled([piece for piece in pieces if reaches[piece] is not Reach.UNUSED])
        tiers = [[each for each in called if each not in risky], [each for each in called if each in risky], *others]
        used = f", {len(called)} in functions that ran"
    laboratory.observer.say(f"hunks in {culprit.revision.label}: {len(history.pieces)}{used}")
    trials = Trials(inquiry, outcome.metric, change, parent, culprit, _is_noisy(inquiry, outcome, parent))
    with laboratory.using(history):
        for demand in _DEMANDS if trials.by_statistics else _DEMANDS[:1]:
            kept = _fewest(history, tiers, replace(trials, demand=demand))
            if kept and (value := trials.proof(history.without(kept))) is not None:
                kept.sort(key=lambda piece: (piece.path, piece.line))
                hunks = tuple(Hunk(piece.path, piece.line, piece_text(piece)) for piece in kept)
                return Reversal(hunks, history.patch(kept), value, len(history.pieces))
    if kept is None:
        raise _NotProved("even undoing every hunk does not restore the value")
    raise _NotProved("the hunks that seemed to restore the value did not do so when run again")


def _fewest(history: HunkHistory, tiers: Sequence[Sequence[Piece]], trials: Trials) -> list[Piece] | None:
    def tell(progress: Progress) -> None:
        observer = trials.inquiry.laboratory.observer
        observer.searching(trials.metric.name, "narrowing to hunks", progress.suspects, progress.runs_left)

    suspects = len(next(filter(None, tiers), ()))
    tell(Progress("", suspects, suspects.bit_length() + 3))
    search: SubsetSearch[Piece] = SubsetSearch(lambda pieces: trials.restores(history.without(pieces)), tell)
    return search.fewest(tiers, lambda piece: piece.path)


def _reach(piece: Piece, old: Trace, new: Trace) -> Reach:
    """Both sides count: a function that the culprit deleted ran only before it."""
    if not piece.runs:
        return max(each.reach(piece.path, 1, sys.maxsize) for each in (old, new))
    spans = [span for run in piece.changes for span in ((old, run.old), (new, run.new))]
    return max(each.reach(piece.path, lines.start + 1, lines.stop) for each, lines in spans if lines)


def _is_noisy(inquiry: Inquiry, outcome: MetricOutcome, parent: Side) -> bool:
    if outcome.noise is not None:
        return outcome.noise > 0
    if outcome.metric.noisy is not None:
        return outcome.metric.noisy
    runs = [each for each in inquiry.laboratory.measurements if each.revision == parent.revision.id]
    values = finite(each.value(outcome.metric.name) for each in runs)
    return not all(same(values[0], value) for value in values)


def _moves_a_waived_pin(piece: Piece, sides: tuple[Side, Side]) -> bool:
    """Undone, such a hunk would only make the tree refuse the environment."""
    names = {name for side in sides for name in side.placement.waived}
    if not names or not piece.runs:
        return False
    pin = "|".join(re.escape(name).replace(r"\-", "[-_.]") for name in names)
    return re.search(rf"(?im)^[-+].*\b(?:{pin})\s*[<>=!~]=?\s*\d", piece_text(piece)) is not None
