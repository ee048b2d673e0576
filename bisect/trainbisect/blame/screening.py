"""Without --metric: a short look at the two ends decides which metrics are worth a search."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from trainbisect.blame.bisector import Bisector
from trainbisect.search.ends import run_the_ends
from trainbisect.search.equality import same
from trainbisect.search.glance import glance
from trainbisect.search.pair_test import PairAnswer
from trainbisect.search.thresholds import DEFAULT_MIN_EFFECT, MOST_RUNS_OF_A_GLANCE
from trainbisect.values.counts import LEAST_MOVE
from trainbisect.values.measurement import ALWAYS_MEASURED, PROCESS_TOLERANCE, Measurement, needs_cold_start
from trainbisect.values.metric import Metric
from trainbisect.values.progress import Phase
from trainbisect.values.records.search import MetricOutcome, Verdict
from trainbisect.values.revision import Revision

# Ruling out 5% in a very noisy metric takes hundreds of runs, which nobody wants for a metric that they did not ask
# for. All the metrics together get about this long, within these numbers of runs.
_SECONDS = 120
_FEWEST_RUNS, _MOST_RUNS = 20, 120


class Screening:
    def __init__(
        self, bisector: Bisector, good: Revision, bad: Revision, ends: Sequence[Measurement], metrics: Sequence[Metric]
    ) -> None:
        self._experiment, self._revisions, self._ends, self._metrics = bisector.experiment, (good, bad), ends, metrics
        self._min_effect = bisector.options.min_effect or 0.0
        self._has_its_own = any(metric.name not in ALWAYS_MEASURED for metric in metrics)
        self._bisector = replace(bisector, others=metrics)
        self._allowance: int | None = None
        self.others: list[MetricOutcome] = []  # what is known of the metrics that were passed over

    @property
    def seem_to_differ(self) -> list[Metric]:
        return [metric for metric in self._metrics if self._first_runs_differ(metric)]

    def differing(self, has_changed: Callable[[], bool]) -> Iterator[Metric]:
        """Each as soon as it seems to differ. `has_changed` tells whether a search of an earlier one found a change."""
        waiting, is_any = list(self._metrics), False
        if any(end.failure for end in self._ends):
            is_any = True
            yield waiting.pop(0)  # each would find the same failure
            worked = [run for run in reversed(self._experiment.measurements) if not (run.failure or run.warm)]
            firsts = {run.revision: run for run in worked}
            if not all(end.id in firsts for end in self._revisions):
                return
            self._ends = [firsts[end.id] for end in self._revisions]  # it failed only by chance
        for metric in sorted(waiting, key=self._cost_of_a_search):
            if self._differs(metric, has_changed()):
                self._experiment.observer.say(f"the ends differ in {metric.name}")
                is_any = True
                yield metric
        if not is_any:
            self._experiment.observer.say("the ends differ in nothing")
        first, last = self._ends
        for name in sorted(name for name, each in first.metrics.items() if not (each.by_name_only or last.has(name))):
            good, bad = (revision.label for revision in self._revisions)
            reason = last.unread.get(name, f"{good} gives it, and {bad} does not")
            self.others.append(MetricOutcome(self._experiment.metric(name), Verdict.INCONCLUSIVE, reason=reason))

    def _differs(self, metric: Metric, is_beside_a_change: bool) -> bool:
        """Beside another metric's change there is no "no change" to prove, and so few runs are spent without a sign."""
        is_incidental, has_a_sign = self._is_incidental(metric), self._first_runs_differ(metric)
        if is_beside_a_change and is_incidental and not has_a_sign:
            return False
        if is_beside_a_change or has_a_sign:
            runs = self._bisector.runs_of(*self._revisions, metric)
            is_worth_runs = has_a_sign or (metric.noisy and not needs_cold_start(metric))
            if is_worth_runs:
                run_the_ends(runs)
            size = max(self._smallest(metric), DEFAULT_MIN_EFFECT * runs.is_noisy)
            most_runs = MOST_RUNS_OF_A_GLANCE if is_worth_runs else 0
            seen = glance(runs, (0, 1), (size, -size), most_runs, phase=Phase.COMPARING_ENDS)
            is_plain = seen.answer is PairAnswer.DIFFERENT
            if is_plain and not is_incidental:
                return True
            # A busy machine moves the time of a whole process, so that takes a plain sign, and then a proof.
            if is_beside_a_change and not (is_plain if is_incidental else seen.is_likely):
                reason = f"a short look showed no change; to rule one out, ask for it with --metric {metric.name}"
                unproved = MetricOutcome(metric, Verdict.INCONCLUSIVE, reason=runs.stopped or reason)
                outcome = unproved if runs.is_noisy else MetricOutcome(metric, Verdict.NO_CHANGE, size, 0.0)
                self.others += [] if is_incidental else [outcome]
                return False
        return self._is_proved_to_differ(metric)

    def _is_proved_to_differ(self, metric: Metric) -> bool:
        budget, is_incidental = self._experiment.budget, self._is_incidental(metric)
        if self._allowance is None:
            runs = min(_MOST_RUNS, max(_FEWEST_RUNS, int(_SECONDS / max(end.seconds for end in self._ends))))
            self._allowance = budget.used + min(runs, budget.limit // 3) - len(self._ends)  # the rest is for searches
        # All the metrics share these runs, so they are full evidence from the start.
        look = replace(self._bisector, allowance=self._allowance, misled={metric.name})
        result = (look.with_min_effect(self._smallest(metric)) if is_incidental else look).locate(
            self._revisions, metric
        )
        if result.steps and (result.verdict is Verdict.FOUND or not is_incidental):
            return True
        if result.verdict is Verdict.NO_CHANGE:
            self.others.append(MetricOutcome(metric, result.verdict, result.ruled_out, result.noise))
        elif not is_incidental:
            why = "too noisy to judge" if result.noise else "not settled"
            reason = f"{why} in a short look; ask for it with --metric {metric.name}"
            reason = budget.why_no_more if budget.interrupted else reason
            self.others.append(MetricOutcome(metric, Verdict.INCONCLUSIVE, noise=result.noise, reason=reason))
        return False

    def _cost_of_a_search(self, metric: Metric) -> tuple[bool, ...]:
        return self._is_incidental(metric), not self._first_runs_differ(metric), bool(metric.noisy)

    def _first_runs_differ(self, metric: Metric) -> bool:
        good, bad = (end.value(metric.name) for end in self._ends)
        return not same(good, bad, max(self._smallest(metric), DEFAULT_MIN_EFFECT * bool(metric.noisy)))

    def _smallest(self, metric: Metric) -> float:
        of_a_count = min(LEAST_MOVE, metric.tolerance or 0) if self._experiment.workload.counting else 0
        return max(self._min_effect, PROCESS_TOLERANCE * self._is_incidental(metric), of_a_count)

    def _is_incidental(self, metric: Metric) -> bool:
        """Whether it is one that every process has, beside the workload's own."""
        return self._has_its_own and metric.name in ALWAYS_MEASURED
