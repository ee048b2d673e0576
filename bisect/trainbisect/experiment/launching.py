"""Chooses the quickest way to start a run that still gives the evidence asked for, and says what a run is good for."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from trainbisect.experiment.experiment import Experiment, RunRequest
from trainbisect.experiment.short_runs import steps_that_answer
from trainbisect.experiment.turns import PairPlan
from trainbisect.values.evidence import Evidence
from trainbisect.values.launch import Launcher, WarmStart
from trainbisect.values.measurement import Measurement, needs_cold_start
from trainbisect.values.metric import Metric, finite, is_broken, is_varying_cost

# A warm run can hang on a lock that another process holds. It should be quicker than a cold one, so this is generous.
_TIMEOUT_IN_COLD_RUNS = 4
_LEAST_TIMEOUT_SECONDS = 15.0  # a busy machine can stall any run for a few
_PLAIN_CHANGE = 1.5  # a factor that shows in single runs, which cost half as much as pairs


@dataclass(frozen=True)
class Launching:
    experiment: Experiment
    needed: Sequence[Metric]  # each run must give these
    welcome: Sequence[Metric] = ()  # and these, if that takes no cold start
    insists_on_turns: bool = False  # also where the ends differ so much that every single run shows it

    def turns_for(self, metric: Metric) -> PairPlan | None:
        """None where its values come from runs in a row."""
        experiment, name = self.experiment, metric.name
        alone = [self._cold_runs_of(end.id) for end in experiment.ends]
        is_paced = len(alone) == 2 and all(runs and name in runs[0].paced for runs in alone)
        if not (is_paced and is_varying_cost(metric) and experiment.executor.lead.takes_turns):
            return None
        if not (self.insists_on_turns or any(run.partner for run in experiment.measurements)):
            # Warm runs count too, so that a first run which was slow by chance does not decide.
            of_ends = ([run for run in experiment.measurements if run.revision == end.id] for end in experiment.ends)
            usual = [statistics.median(finite(run.value(name) for run in runs)) for runs in of_ends]
            if max(usual) >= _PLAIN_CHANGE * min(usual):
                return None
        return experiment.turns.plan([runs[0] for runs in alone], experiment.workload)

    def comparable(self, runs: Iterable[Measurement], metric: Metric) -> list[Measurement]:
        """Those that give the metric, as further runs will: in turns, or in a row."""
        in_turns = self.turns_for(metric) is not None
        return [
            run
            for run in runs
            if gives(run, metric) and (metric.name not in run.paced or (run.partner is not None) == in_turns)
        ]

    def start_for(self, evidence: Evidence, proof_runs: int = 0) -> WarmStart | None:
        """None for a cold run."""
        experiment = self.experiment
        ends = [run for end in experiment.ends for run in self._cold_runs_of(end.id)[:1]]
        if not experiment.executor.local.takes_shortcuts or len(ends) < 2 or any(map(needs_cold_start, self.needed)):
            return None
        if evidence is Evidence.FULL and not self._preloaded_is_full:
            return None
        timed = any(is_varying_cost(each) and not needs_cold_start(each) for each in (*self.needed, *self.welcome))
        timeout = max(_LEAST_TIMEOUT_SECONDS, _TIMEOUT_IN_COLD_RUNS * max(run.seconds for run in ends))
        like = tuple(run.revision for run in ends if run.failure is None)
        if evidence > Evidence.HINT:
            return WarmStart(Launcher.PRELOADED, like, timeout, timed, proof_runs=proof_runs)
        # A run that is cut short serves no other metric.
        is_only_speed = timed and experiment.workload.wanted == tuple(metric.name for metric in self.needed)
        steps = steps_that_answer(ends, self.needed[0].name) if is_only_speed and not experiment.steps else None
        return WarmStart(Launcher.FORKED, like, timeout, timed, steps, proof_runs)

    def measure(self, requests: Sequence[RunRequest], evidence: Evidence, proof_runs: int = 0) -> list[Measurement]:
        """At once. There are fewer runs than requests only where the budget ends."""
        experiment = self.experiment
        start = self.start_for(evidence, -(-proof_runs // len(requests)))
        if start and requests[0].pairing:  # the two start side by side, and need the precision of all their steps
            start = replace(start, steps=None, proof_runs=0)
        runs = experiment.measure_at_once([replace(each, warm=start) for each in requests[: experiment.budget.left]])
        for at, run in enumerate(runs):
            if any(self.evidence_of(run, metric) < evidence for metric in self.needed):
                if not experiment.budget.left:
                    return runs[:at]
                (runs[at],) = experiment.measure_at_once([requests[at]])
        return runs

    def evidence_of(self, run: Measurement, metric: Metric) -> Evidence:
        if not run.warm:
            return Evidence.FULL
        if run.timing_group.launcher is Launcher.FORKED:
            return Evidence.HINT
        # A warm run may fail for reasons of its own.
        is_full = self.experiment.workload.ignores_start_up and not is_broken(run.value(metric.name))
        return Evidence.FULL if is_full else Evidence.OF_CHANGE

    @property
    def _preloaded_is_full(self) -> bool:
        preloaded = (run for run in self.experiment.measurements if run.timing_group.launcher is Launcher.PRELOADED)
        return self.experiment.workload.ignores_start_up and all(
            self.evidence_of(run, metric) is Evidence.FULL
            for run in preloaded
            for metric in self.needed
            if gives(run, metric)
        )

    def _cold_runs_of(self, revision: str) -> list[Measurement]:
        return [run for run in self.experiment.measurements if run.revision == revision and not run.lacks_costs]


def gives(run: Measurement, metric: Metric) -> bool:
    """False for a run that was made for another metric, and could not give this one."""
    return not (run.lacks_costs and run.failure is None and not run.has(metric.name) and is_varying_cost(metric))
