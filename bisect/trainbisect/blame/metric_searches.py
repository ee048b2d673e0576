"""Searches a range for each metric that differs between its ends, and gives the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from trainbisect.blame.batch_sizes import batch_size_note
from trainbisect.blame.bisector import Bisector
from trainbisect.blame.culprits import Blame
from trainbisect.blame.doubts import in_doubt, spoiled_ends, working_tree_doubt
from trainbisect.blame.lapses import lapsed_metrics, lapses_between
from trainbisect.blame.leads import followed_to_the_end
from trainbisect.blame.passed_over import passed_over, passed_over_note, unread_note
from trainbisect.blame.rounding import rounded_outcomes
from trainbisect.blame.screening import Screening
from trainbisect.experiment.ends import Ends, metrics_at
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.leftovers import leftovers_doubt
from trainbisect.experiment.pairs import Pair, as_confirmed
from trainbisect.search.types import Step
from trainbisect.values.metric import Metric
from trainbisect.values.records.search import Change, MetricOutcome, Verdict
from trainbisect.values.revision import Revision


@dataclass(frozen=True)
class RangeResult:
    verdict: Verdict
    outcomes: tuple[MetricOutcome, ...]
    changes: tuple[Change, ...]  # in history order
    places: Mapping[str, tuple[float, Revision]]  # as in `Blame`
    notes: tuple[str, ...]

    def pair_of(self, culprit: Revision, experiment: Experiment, revisions: Sequence[Revision]) -> Pair:
        """With the revision before it, in the environments in which it was confirmed."""
        is_in_range = culprit in revisions[1:]  # or else on a merged branch, which is searched along first parents
        parent = revisions[revisions.index(culprit) - 1] if is_in_range else self.places[culprit.parents[0]][1]
        return as_confirmed(experiment, parent, culprit)


def search_metrics(
    bisector: Bisector,
    revisions: Sequence[Revision],
    ends: Ends,
    chosen: Sequence[Metric] = (),
    leads: Sequence[Change] = (),
) -> RangeResult:
    """`chosen` are known to differ, and take the place of the user's. `leads` are as in `followed_to_the_end`."""
    experiment, options = bisector.experiment, bisector.options
    concluded = experiment.budget.despite_interrupt
    named = [metric.name for metric in chosen] or options.metrics or experiment.workload.wanted
    names = dict.fromkeys(named or metrics_at(ends))
    metrics = list(chosen) or [options.directed(experiment.metric(name)) for name in names]
    if not (chosen or options.metrics or len(named) == 1):
        metrics += lapsed_metrics(experiment, ends, names)
    blame, screened_out = Blame(bisector, revisions), []
    found: dict[Metric, tuple[MetricOutcome, list[Change], list[str]]] = {}
    if chosen or options.metrics or len(named) == 1:
        bisector, searched_for = replace(bisector, others=metrics), iter(metrics)
    else:
        screening = Screening(bisector, revisions[0], revisions[-1], ends, metrics)
        bisector, screened_out = replace(bisector, others=screening.seem_to_differ), screening.others
        searched_for = screening.differing(lambda: any(changes for _, changes, _ in found.values()))
    while metric := concluded(lambda: next(searched_for, None)):
        found[metric] = concluded(partial(_search, bisector, blame, revisions, metric, ends, leads))
    searches = [found[metric] for metric in metrics if metric in found]
    changes = [change for _, its, _ in searches for change in its]
    changes.sort(key=lambda change: blame.places[change.suspects[0].id][0] if change.suspects else 0.0)
    notes = [note for _, _, more in searches for note in more]
    doubt = working_tree_doubt(experiment, revisions[0], revisions[-1])
    is_partly_unchanged = changes and any(outcome.verdict is Verdict.NO_CHANGE for outcome, _, _ in searches)
    if is_partly_unchanged and not experiment.budget.interrupted:
        doubt = doubt or leftovers_doubt(experiment, (revisions[0], revisions[-1]))
    if doubt and changes:
        notes.append(f"{doubt[0].upper()}{doubt[1:]}.")
    lapse = None if changes else _lapse_doubt(experiment, revisions[0], revisions[-1])
    searched, screened_out = (
        [in_doubt(each, doubt or spoiled_ends(ends, each.metric.name) or lapse) for each in group]
        for group in ([outcome for outcome, _, _ in searches], screened_out)
    )
    verdict = _verdict(searched, screened_out)
    screened_out = [
        replace(each, is_aside=bool(changes) and each.verdict is Verdict.NO_CHANGE) for each in screened_out
    ]
    outcomes, rounding = rounded_outcomes([*searched, *screened_out], experiment.measurements)
    notes += [rounding, batch_size_note(revisions[0], revisions[-1], experiment.measurements)]
    if not (named or changes):
        notes += [passed_over_note(passed_over(ends, names)), unread_note(ends[0])]
    return RangeResult(verdict, tuple(outcomes), tuple(changes), blame.places, tuple(filter(None, notes)))


def _search(
    bisector: Bisector, blame: Blame, revisions: Sequence[Revision], metric: Metric, ends: Ends, leads: Sequence[Change]
) -> tuple[MetricOutcome, list[Change], list[str]]:
    if leads and (changes := followed_to_the_end(bisector.experiment, revisions, ends, metric, leads)):
        for change in changes:
            bisector.experiment.observer.confirmed(change)
        return MetricOutcome(metric, Verdict.FOUND, noise=0.0), changes, []
    result = bisector.locate(revisions, metric)
    changes = blame.changes(result, metric)
    for change in changes:
        if change.culprit:
            bisector.culprits.add((change.merge or change.culprit).id)
            bisector.experiment.observer.confirmed(change)
    notes = [f"{metric.name}: {note}." for note in result.notes]
    if any(_is_detour(step, revisions) for step in result.steps):
        good, fork = revisions[0].label, revisions[1].label
        notes.append(
            f"{metric.name} also differs between {good} and {fork}, where its branch left this line. "
            f"That comes from commits on its branch: search {fork}..{good} for them."
        )
    verdict, reason = result.verdict, result.reason
    if verdict is Verdict.FOUND and not (changes and all(change.culprit for change in changes)):
        budget, verdict = bisector.experiment.budget, Verdict.INCONCLUSIVE
        reason = "no single revision in the range can be blamed" if budget.left else budget.why_no_more
    return MetricOutcome(metric, verdict, result.ruled_out, result.noise, reason), changes, notes


def _lapse_doubt(experiment: Experiment, good: Revision, bad: Revision) -> str | None:
    found = lapses_between(experiment, good, bad).items()
    return next((f"but {bad.label} has {text}; search for that with --metric {name}" for name, text in found), None)


def _is_detour(step: Step, revisions: Sequence[Revision]) -> bool:
    """Whether the step only leads from a good end on a release branch to its fork point, which is older."""
    return step.suspects == (1,) and revisions[1].is_commit and revisions[0].id not in revisions[1].parents


def _verdict(searched: Sequence[MetricOutcome], screened_out: Sequence[MetricOutcome]) -> Verdict:
    verdicts = {outcome.verdict for outcome in searched}
    if Verdict.INCONCLUSIVE in verdicts:
        return Verdict.INCONCLUSIVE
    if Verdict.FOUND in verdicts:
        return Verdict.FOUND
    unclear = any(outcome.verdict is Verdict.INCONCLUSIVE for outcome in screened_out)
    return Verdict.INCONCLUSIVE if unclear else Verdict.NO_CHANGE
