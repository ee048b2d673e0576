"""After the verdict: whether a culprit only drew other numbers, why it made its change, and which of its lines did."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from trainbisect.base.errors import reason_of
from trainbisect.blame.bisector import Bisector
from trainbisect.blame.draws import changes_over_seeds
from trainbisect.blame.metric_searches import RangeResult
from trainbisect.diagnose.explanation import explain_culprit
from trainbisect.diagnose.hunks.narrowing import HunkNarrowing
from trainbisect.diagnose.moves import Moves
from trainbisect.diagnose.watching import Watching
from trainbisect.experiment.pairs import PairOf
from trainbisect.values.budget import INTERRUPTED
from trainbisect.values.options import FindRequest
from trainbisect.values.records.explanation import Explanation
from trainbisect.values.records.search import Change
from trainbisect.values.revision import Revision

_SHARE_OF_THE_SEARCH = 0.9  # for an explanation's runs. The rest is for reading what the last of them saw


def diagnose(
    bisector: Bisector, request: FindRequest, found: RangeResult, pair_of: PairOf, searched_seconds: float
) -> list[Change]:
    """The changes, with their explanations and hunks as far as the request asks for them and an interrupt allows."""
    experiment, outcomes = bisector.experiment, {outcome.metric.name: outcome for outcome in found.outcomes}
    budget, changes = experiment.budget, list(found.changes)
    seconds_left = request.explain_seconds or _SHARE_OF_THE_SEARCH * searched_seconds
    unexplained = {change.culprit for change in changes if change.culprit}

    @cache  # several metrics may share a culprit
    def explained(culprit: Revision) -> Explanation | None:
        nonlocal seconds_left
        watching = Watching(experiment, share := seconds_left / len(unexplained))
        its = [(outcomes[each.metric].metric, each.values) for each in changes if each.culprit == culprit]
        explanation = explain_culprit(watching, pair_of(culprit), Moves(its))
        seconds_left -= share - watching.seconds_left
        unexplained.remove(culprit)
        return explanation

    for blamed in dict.fromkeys(change.culprit for change in found.changes if change.culprit):
        places = [at for at, change in enumerate(changes) if change.culprit == blamed]
        with _keeping_the_verdict(changes, places[0]):
            its, confidence = [changes[at] for at in places], request.options.verdict.confidence
            metrics = {name: outcome.metric for name, outcome in outcomes.items()}
            judged = changes_over_seeds(experiment, pair_of(blamed), its, metrics, confidence)
            for at, change in zip(places, judged, strict=True):
                changes[at] = change
    for at, culprit in enumerate(change.culprit for change in found.changes):
        if culprit and request.explain and not budget.interrupted:
            with _keeping_the_verdict(changes, at), budget.until_interrupted():
                changes[at] = replace(changes[at], explanation=explained(culprit))
        if culprit and request.hunks:
            with _keeping_the_verdict(changes, at):
                narrowing = HunkNarrowing(bisector, request, outcomes[changes[at].metric], pair_of(culprit))
                if not budget.interrupted:
                    with budget.until_interrupted():
                        changes[at] = narrowing.with_hunks(changes[at])
                if budget.interrupted and not (changes[at].reversal or changes[at].unproved_hunks):
                    changes[at] = narrowing.unproved(changes[at], INTERRUPTED)
    return changes


@contextmanager
def _keeping_the_verdict(changes: list[Change], at: int) -> Iterator[None]:
    """Whatever goes wrong here must not cost a verdict that may have taken hours."""
    try:
        yield
    except Exception as error:
        note = f"The change could not be looked into further: {reason_of(error)}."
        changes[at] = replace(changes[at], notes=(*changes[at].notes, note))
