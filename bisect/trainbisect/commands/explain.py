"""`explain`: how do two revisions differ?"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from trainbisect.commands.default_repository import with_default_repository
from trainbisect.commands.upgrade.pair import open_pair
from trainbisect.diagnose.explanation import explain_in_full
from trainbisect.diagnose.profile.recorded import explain_traces
from trainbisect.experiment.selector import Side
from trainbisect.values.budget import Budget
from trainbisect.values.options import ExplainRequest
from trainbisect.values.progress import Observer
from trainbisect.values.records.explanation import Explanation
from trainbisect.values.revision import Revision


def explain(request: ExplainRequest, observer: Observer) -> Explanation:
    if request.traces:
        return explain_traces(Path(request.good).expanduser(), Path(request.bad).expanduser())
    options = request.options
    options.run.require_one_worker("explain")
    budget = Budget(outlasts_interrupt=request.outlasts_interrupt)
    with open_pair((request.good, request.bad), with_default_repository(options), budget, observer) as opened:
        experiment, revisions = opened.experiment, opened.revisions
        experiment.plan(*revisions)

        def ways_to_run(revision: Revision) -> Iterator[Side]:
            choices = experiment.selector.candidates(revision, experiment.source_of)
            return (Side(revision, choice) for choice in choices)

        good, bad = map(ways_to_run, revisions)
        found = explain_in_full(experiment, good, bad, request.profile)
        return replace(found, notes=(*opened.notes, *experiment.working_files.notes, *found.notes))
