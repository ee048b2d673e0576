"""Makes a comparison's runs warm, for as long as they work and cold runs bear them out."""

from collections.abc import Sequence
from dataclasses import dataclass

from trainbisect.blame.readings import Readings
from trainbisect.blame.shortcuts.warm_runs import (
    NO_CHANGE_IS_COLD,
    GoCold,
    OutOfRuns,
    first_cold_runs,
    require_agreement,
    warm_start_like,
)
from trainbisect.experiment.experiment import Experiment, RunRequest
from trainbisect.experiment.pairs import Pair
from trainbisect.search.equality import same
from trainbisect.search.noisy.agreement import LEAST_WARM_CHANGE, warm_noise
from trainbisect.values.change import Outcome, outcome_of
from trainbisect.values.measurement import Measurement, WarmStart, needs_cold_start
from trainbisect.values.metric import Metric, deciding, is_broken, is_number, is_speed
from trainbisect.values.records.comparison import Comparison, is_regression


@dataclass
class WarmComparison:
    experiment: Experiment
    pair: Pair
    metrics: Sequence[Metric]  # those that warm runs help to judge
    start: WarmStart | None  # None once they have stopped
    _has_worked: bool = False
    _was_checked: bool = False

    @staticmethod
    def of(experiment: Experiment, pair: Pair, metrics: Sequence[Metric]) -> "WarmComparison | None":
        """None where warm runs are not worth trying."""
        gated = deciding(metrics)
        awaited = [metric for metric in gated if not needs_cold_start(metric)]
        ends = first_cold_runs(experiment, [side.revision for side in pair])
        if not (awaited and ends and all(is_number(end.value(metric.name)) for end in ends for metric in awaited)):
            return None
        if any(is_speed(each.name, each.unit) and (each.tolerance or 1) < LEAST_WARM_CHANGE for each in awaited):
            return None
        # To pass, a script needs cold runs. So warm ones pay only where it is about to fail.
        is_hinted = awaited == gated and any(_looks_worse(ends, metric) for metric in gated)
        if not (is_hinted or experiment.workload.ignores_start_up):
            return None
        return WarmComparison(experiment, pair, awaited, warm_start_like(ends, timed=True))

    def keeps(self, runs: Sequence[Measurement]) -> bool:
        """Whether these runs count. After one that fails the rest are cold, and it counts only if others work."""
        if not all(run.warm for run in runs):
            self.start = None
            return True
        self._has_worked |= not all(map(self._failed, runs))
        if any(map(self._failed, runs)):
            base, start, self.start = self.pair.before, self.start, None
            self.experiment.observer.say("a warm run failed; going on cold")
            if not self._has_worked and self.experiment.budget.left:
                request = RunRequest(self.experiment.executor.lead, base.revision, base.choice, start)
                return not self._failed(self.experiment.measure_at_once([request])[0])
        elif not self._was_checked and (readings := self._both_ran_warm()):
            self._was_checked = True
            for each in readings:
                require_agreement(each, 0, 1, None, most_runs=2)
        return self._has_worked

    def check(self, comparisons: Sequence[Comparison]) -> None:
        """Raises GoCold or OutOfRuns."""
        is_passing = not any(map(is_regression, comparisons))
        if is_passing and self._has_worked and not self.experiment.workload.ignores_start_up:
            raise GoCold(NO_CHANGE_IS_COLD) if self.experiment.budget.left else OutOfRuns
        changed = {each.metric for each in comparisons if each.outcome in (Outcome.WORSE, Outcome.BETTER)}
        for each in self._both_ran_warm():
            noise = warm_noise(each.made(), 0, 1, may_repeat=not each.metric.noisy)
            # Where start-up has no part in a value, cold runs need only not contradict the warm ones.
            must_show = each.metric in changed and not self.experiment.workload.ignores_start_up
            require_agreement(each, 0, 1, noise, is_change=must_show)

    def _failed(self, run: Measurement) -> bool:
        return run.failure is not None or any(is_broken(run.value(metric.name)) for metric in self.metrics)

    def _both_ran_warm(self) -> list[Readings]:
        revisions, choices = [side.revision for side in self.pair], [side.choice for side in self.pair]
        readings = (Readings(self.experiment, revisions, metric, choices) for metric in self.metrics)
        return [
            each
            for each in readings
            if len({reading.position for reading in each.made() if reading.group.warm and is_number(reading.value)}) > 1
        ]


def _looks_worse(ends: Sequence[Measurement], metric: Metric) -> bool:
    base, head = (end.value(metric.name) for end in ends)
    return not same(base, head, metric.tolerance or 0) and outcome_of(base, head, metric.direction) is Outcome.WORSE
