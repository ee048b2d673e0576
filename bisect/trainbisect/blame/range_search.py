"""Searches a range with the shortest runs in which its ends plainly differ. Only whole runs can show "no change"."""

from collections.abc import Sequence
from dataclasses import replace

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import counted, listed
from trainbisect.blame.bisector import Bisector
from trainbisect.blame.culprits import Blame
from trainbisect.blame.doubts import in_doubt
from trainbisect.blame.improvements import account_for_whole_runs, is_better_number, ranked_by_first_steps
from trainbisect.blame.metric_searches import RangeResult, search_metrics
from trainbisect.blame.short_looks import ShortLook
from trainbisect.experiment.ends import Ends
from trainbisect.experiment.lengths import Lengths
from trainbisect.values.budget import INTERRUPTED
from trainbisect.values.metric import Metric
from trainbisect.values.records.search import Change, MetricOutcome, Verdict
from trainbisect.values.revision import Revision

# A stand-in leaves four whole runs to make. Up to this share of a training, a search of the metric itself is sooner.
_SHARE_WORTH_WAITING_FOR = 1 / 32


def search_range(bisector: Bisector, revisions: Sequence[Revision]) -> RangeResult:
    search = _RangeSearch(bisector, revisions)
    result = None
    with bisector.experiment.budget.until_interrupted():
        result = search.with_short_runs() or search.with_whole_runs()
    result = result or search.without_an_answer(INTERRUPTED)
    return replace(result, notes=(*search.notes, *result.notes))


class _RangeSearch:
    def __init__(self, bisector: Bisector, revisions: Sequence[Revision]) -> None:
        self._bisector, self._experiment, self._revisions = bisector, bisector.experiment, revisions
        self._lengths = Lengths(self._experiment, revisions[0], revisions[-1])
        self._leads: Sequence[Change] = ()  # proved on short runs, in a value that repeats exactly
        self._needs_whole_runs = False
        self.notes: list[str] = []

    def with_short_runs(self) -> RangeResult | None:
        earlier = None
        for ends in self._lengths.short():
            look = self._look(ends, takes_speed_alone=False)
            if not look.compares_like_with_like:
                return None
            result = self._act_on(look)
            if not (result or self._needs_whole_runs) and (of_speed := self._look_at_speed(earlier, ends)):
                result = self._act_on(of_speed)
            if result or self._needs_whole_runs:
                return result
            earlier = look
        return None

    def _look_at_speed(self, earlier: ShortLook | None, ends: Ends) -> ShortLook | None:
        """A speed is worth further runs once two lengths agree on it, or at the last length."""
        if earlier and earlier.speed_lasts_until(ends) and self._lengths.is_much_shorter(earlier.steps):
            return self._look(self._lengths.at(earlier.steps), takes_speed_alone=True)
        return None if self._lengths.has_longer else self._look(ends, takes_speed_alone=True)

    def _look(self, ends: Ends, takes_speed_alone: bool) -> ShortLook:
        return ShortLook(self._bisector, (self._revisions[0], self._revisions[-1]), ends, takes_speed_alone)

    def _act_on(self, look: ShortLook) -> RangeResult | None:
        if not (differing := look.differing()):
            stand_in = look.stand_in() if self._needs_a_stand_in(look) else None
            return self._follow(look, stand_in) if stand_in else None
        result = self._search(look, differing)
        if any(self._was_misled(look, change) for change in result.changes):
            self._experiment.observer.say("but it may only report its loss in another way")
            self._needs_whole_runs = True
            return None
        if not result.changes and self._experiment.budget.left:
            return None
        result, steps = _of_first_steps(result, look), self._experiment.steps or 0
        if result.changes and all(map(is_better_number, result.changes)) and self._hides_more(result.changes):
            self._note_culprits(result.changes, steps)
            self._needs_whole_runs = True
            return None
        return result

    def _hides_more(self, improvements: Sequence[Change]) -> bool:
        """Runs each end whole. Unless that shows more, the experiment goes back to the short runs and their verdict."""
        experiment = self._experiment
        if experiment.budget.left < 2:
            return False
        experiment.observer.say("that is an improvement, so each end runs whole in case it hides a regression")
        go_back = experiment.keep_length()
        with experiment.budget.until_interrupted():
            try:
                if not account_for_whole_runs(improvements, self._bisector, self._lengths.whole()):
                    return True
            except SetupError as error:
                self.notes.append(f"In whole runs, {error.cause}.")
        go_back()
        return False

    def with_whole_runs(self) -> RangeResult:
        if self._experiment.steps and self._experiment.budget.left < 2:
            return self.without_an_answer(self._experiment.budget.why_no_more)
        return search_metrics(self._bisector, self._revisions, self._lengths.whole(), leads=self._leads)

    def without_an_answer(self, reason: str) -> RangeResult:
        metrics = map(self._experiment.metric, self._bisector.options.metrics or self._experiment.workload.wanted)
        outcomes = tuple(MetricOutcome(metric, Verdict.INCONCLUSIVE, reason=reason) for metric in metrics)
        return RangeResult(Verdict.INCONCLUSIVE, outcomes, (), Blame(self._bisector, self._revisions).places, ())

    def _search(self, look: ShortLook, metrics: Sequence[Metric]) -> RangeResult:
        """The length is fixed here, before any randomised run."""
        experiment, enough = self._experiment, max(look.steps_that_show(metrics), self._lengths.fewest_steps)
        ends = self._lengths.at(enough) if self._lengths.is_much_shorter(enough) else look.ends
        names = listed(metric.name for metric in metrics)
        seen = "one end fails" if any(end.failure for end in ends) else f"the ends differ in {names}"
        experiment.observer.say(f"{seen}, so runs end after {counted(experiment.steps or 0, 'step')}")
        result = search_metrics(self._bisector, self._revisions, ends, metrics)
        if not any(change.culprit for change in result.changes):
            pairs = {
                frozenset((run.revision, run.drawn_against[0])) for run in experiment.measurements if run.drawn_against
            }
            pairs -= {frozenset(end.revision for end in ends)} if len(self._revisions) > 2 else set()
            self._bisector = replace(self._bisector, lost_bets=self._bisector.lost_bets + len(pairs))
        return result

    def _needs_a_stand_in(self, look: ShortLook) -> bool:
        """A training loss may well be printed a little later. An evaluation comes at the end."""
        share = self._lengths.share_of(self._experiment.steps or 0)
        return not (look.awaits_a_training_loss and 0 < share <= _SHARE_WORTH_WAITING_FOR)

    def _follow(self, look: ShortLook, stand_in: Metric) -> RangeResult | None:
        """Its culprits become the first suspects of the whole runs. There is a result only if those cannot be made."""
        asked = listed(metric.name for metric in look.candidates)
        self._experiment.observer.say(
            f"it is too early to tell for {asked}, so {stand_in.name} is searched for a suspect"
        )
        result, budget = self._search(look, [stand_in]), self._experiment.budget
        if result.changes and budget.left < len(look.ends):
            return replace(
                result,
                verdict=Verdict.INCONCLUSIVE,
                outcomes=(*result.outcomes, *self.without_an_answer(budget.why_no_more).outcomes),
            )
        self._note_culprits(result.changes, self._experiment.steps or 0)
        if result.verdict is Verdict.FOUND and result.outcomes[0].noise == 0:
            self._leads = result.changes
        self._needs_whole_runs = bool(result.changes)
        return None

    def _note_culprits(self, changes: Sequence[Change], steps: int) -> None:
        runs = f"Runs of the first {counted(steps, 'step')}"
        for metric in dict.fromkeys(change.metric for change in changes):
            if culprits := listed(each.culprit.label for each in changes if each.culprit and each.metric == metric):
                self.notes.append(f"{runs} proved that {culprits} changes {metric}.")

    def _was_misled(self, look: ShortLook, change: Change) -> bool:
        if change.culprit is None:
            return False
        at = self._revisions.index(change.culprit) if change.culprit in self._revisions else 0
        parent, culprit = self._revisions[at - 1].id if at else change.culprit.parents[0], change.culprit.id
        runs = {run.revision: run for run in self._experiment.measurements if run.has(change.metric)}
        metric = self._experiment.metric(change.metric)
        return parent in runs and culprit in runs and look.misleads(metric, runs[parent], runs[culprit])


def _of_first_steps(result: RangeResult, look: ShortLook) -> RangeResult:
    reason = "later steps were not examined; --cold runs them all"
    outcomes = [in_doubt(each, reason) for each in result.outcomes]
    searched = {each.metric.name for each in outcomes}
    others = (metric for metric in look.candidates if metric.name not in searched)
    outcomes += [MetricOutcome(each, Verdict.INCONCLUSIVE, reason=reason) for each in others]
    verdict = result.verdict if result.changes else Verdict.INCONCLUSIVE
    metrics = {each.metric.name: each.metric for each in outcomes}
    changes = tuple(ranked_by_first_steps(each, metrics[each.metric]) for each in result.changes)
    return replace(result, verdict=verdict, outcomes=tuple(outcomes), changes=changes)
