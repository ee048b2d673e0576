"""Searches a noisy metric with warm runs. The result counts once cold runs of the ends and of each step agree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from trainbisect.blame.readings import Readings
from trainbisect.blame.shortcuts.short_runs import is_large
from trainbisect.blame.shortcuts.warm_runs import NO_CHANGE_IS_COLD, GoCold, OutOfRuns, require_agreement, require_level
from trainbisect.search.conclusion import conclude
from trainbisect.search.equality import same
from trainbisect.search.noisy.agreement import LEAST_WARM_CHANGE, cold_factor
from trainbisect.search.parallel.search import ParallelSearch, Request
from trainbisect.search.types import MetricResult, Prior, Reading, Settings, Step
from trainbisect.values.budget import OUT_OF_RUNS
from trainbisect.values.measurement import WarmStart
from trainbisect.values.metric import finite, is_number
from trainbisect.values.records.search import Verdict

_WORTH_IT = 0.85  # of a cold run's time; any slower, and the checks cost more than is saved
_SLIGHT_OFFSET = 0.25  # of a step
_KEPT_FOR_CHECKS = 2  # of the budget: the two sides of one step


@dataclass
class NoisyWarmSearch(Readings):
    start: WarmStart

    def run(self, settings: Settings, prior: Prior) -> MetricResult:
        """Raises GoCold."""
        budget, last = self.experiment.budget, len(self.revisions) - 1
        allowance = budget.used + settings.max_measurements - _KEPT_FOR_CHECKS
        try:
            self._try_the_ends()
        except OutOfRuns:
            raise GoCold from None
        settings = replace(settings, max_measurements=budget.left_of(allowance))
        result = ParallelSearch(last, self, settings, self.made(), prior).locate()
        if result.verdict is Verdict.NO_CHANGE and not self.experiment.workload.ignores_start_up:
            raise GoCold(NO_CHANGE_IS_COLD)
        try:
            return self._checked(result)
        except OutOfRuns:
            return conclude([replace(each, settled=False) for each in result.steps], OUT_OF_RUNS)

    def measure(self, requests: Sequence[Request]) -> list[Reading]:
        runs = self.experiment.measure_at_once([self.run_request(request, self.start) for request in requests])
        readings = [self.reading(run, request) for request, run in zip(requests, runs, strict=True)]
        for request, reading in zip(requests, readings, strict=True):
            if reading.group.warm and not is_number(reading.value):
                self._require_broken(request)
        return readings

    @property
    def _cold(self) -> Readings:
        return Readings(self.experiment, self.revisions, self.metric, self.choices)

    def _try_the_ends(self) -> None:
        """Two warm runs show whether they are any quicker, and whether they plainly measure something else."""
        experiment, ends = self.experiment, (0, len(self.revisions) - 1)
        untried = [end for end in ends if not any(each.position == end and each.group.warm for each in self.made())]
        for end in untried:
            if not experiment.budget.left:
                raise OutOfRuns
            reading = self.measure([Request(experiment.executor.lead.id, end)])[0]
            if not reading.group.warm:
                raise GoCold
        ids = [self.revisions[end].id for end in ends]
        at_ends = [run for run in experiment.measurements if run.revision in ids]
        cold, warm = (min(run.seconds for run in at_ends if run.warm == warm) for warm in (False, True))
        if warm > _WORTH_IT * cold:
            raise GoCold("warm runs are hardly quicker")
        require_agreement(self._cold, *ends, None, most_runs=2)

    def _require_broken(self, request: Request) -> None:
        """A revision that cannot be measured is passed over. Any other failure is for cold runs to follow."""
        worked = finite(each.value for each in self.made() if each.position == request.position)
        if worked or not self.experiment.budget.left or is_number(self._cold.measure([request])[0].value):
            raise GoCold("a warm run failed where another run did not")

    def _checked(self, result: MetricResult) -> MetricResult:
        noise, checked = result.noise, [0, len(self.revisions) - 1]
        require_agreement(self._cold, checked[0], checked[1], noise)
        for step in (each for each in result.steps if each.settled):
            if same(step.before, step.after, LEAST_WARM_CHANGE):
                raise GoCold(f"a change of under {LEAST_WARM_CHANGE:.0%} needs cold runs")
            if self.start.steps and not is_large(step.before, step.after):
                raise GoCold("a smaller change needs whole runs")
            checked += [step.suspects[0] - 1, step.suspects[-1]]
            require_agreement(self._cold, checked[-2], checked[-1], noise, is_change=True)
        if self.start.steps and all(step.settled for step in result.steps):
            # A change that begins late in a run would lie where the short runs saw none.
            places = sorted(checked)
            for low, high in zip(places[::2], places[1::2], strict=True):
                require_level(self._cold, low, high, noise)
        factor = cold_factor(self.made(), checked)
        return replace(result, steps=tuple(_scaled(step, factor) for step in result.steps))


def _scaled(step: Step, factor: float) -> Step:
    """A look for a revert holds cold runs against a step's values, so an offset that would mislead it is taken out."""
    if not (is_number(step.before) and is_number(step.after)):
        return step
    is_slight = abs((factor - 1) * step.before) < _SLIGHT_OFFSET * abs(step.after - step.before)
    return step if is_slight else replace(step, before=step.before * factor, after=step.after * factor)
