"""After the verdict: which lines of each culprit made its change, and how its behaviour differs from its parent's."""

from collections.abc import Sequence
from dataclasses import replace

from trainbisect.base.errors import SetupError
from trainbisect.blame.bisector import Bisector
from trainbisect.blame.range_search import RangeResult
from trainbisect.diagnose.behaviour.runs import explain_sides
from trainbisect.diagnose.hunks.narrowing import with_hunks
from trainbisect.experiment.pairs import as_confirmed
from trainbisect.values.options import FindRequest
from trainbisect.values.records.explanation import Explanation
from trainbisect.values.records.search import Change
from trainbisect.values.revision import Revision


def diagnose(
    bisector: Bisector, request: FindRequest, revisions: Sequence[Revision], found: RangeResult
) -> list[Change]:
    """The changes, with their hunks and explanations as far as the request asks for them."""
    experiment, outcomes = bisector.experiment, {outcome.metric.name: outcome for outcome in found.outcomes}
    explains = request.explain and experiment.workload.is_explained
    explanations: dict[str, Explanation] = {}  # by culprit, since several metrics may share one

    def diagnosed(change: Change, culprit: Revision) -> Change:
        in_range = culprit in revisions[1:]  # or else on a merged branch, which is searched along first parents
        try:
            parent = revisions[revisions.index(culprit) - 1] if in_range else found.places[culprit.parents[0]][1]
            pair = as_confirmed(experiment, parent, culprit)
            if request.hunks:
                change = with_hunks(bisector, change, outcomes[change.metric], pair, not request.options.run.cold)
            environment = experiment.selector.environment_of(culprit)
            if explains and culprit.id not in explanations and environment and "torch" in environment.packages:
                explanations[culprit.id] = explain_sides(experiment, iter([pair.before]), iter([pair.after]))
        except Exception as error:  # whatever goes wrong here must not cost a verdict that may have taken hours
            why = error.cause if isinstance(error, SetupError) else f"{type(error).__name__}: {error}"
            return replace(change, notes=(*change.notes, f"The change could not be looked into further: {why}."))
        return replace(change, explanation=explanations.get(culprit.id))

    wanted = request.hunks or explains
    return [diagnosed(change, change.culprit) if change.culprit and wanted else change for change in found.changes]
