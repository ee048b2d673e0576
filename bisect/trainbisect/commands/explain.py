"""`explain`: how do two revisions differ in behaviour?"""

from collections.abc import Iterator

from trainbisect.commands.default_repository import with_default_repository
from trainbisect.diagnose.behaviour.runs import explain_sides
from trainbisect.experiment.opening import open_experiment
from trainbisect.experiment.selector import Side
from trainbisect.values.budget import Budget
from trainbisect.values.options import Options
from trainbisect.values.progress import Observer
from trainbisect.values.records.explanation import Explanation
from trainbisect.values.revision import Revision


def explain(good: str, bad: str, options: Options, observer: Observer) -> Explanation:
    options.run.require_one_worker("explain")
    with open_experiment(with_default_repository(options), Budget(), observer) as experiment:
        revisions = [experiment.history.resolve(name) for name in (good, bad)]
        experiment.plan(*revisions)

        def ways_to_run(revision: Revision) -> Iterator[Side]:
            choices = experiment.selector.candidates(revision, experiment.history.source)
            return (Side(revision, choice) for choice in choices)

        return explain_sides(experiment, *map(ways_to_run, revisions))
