"""Experiments whose runs are calls of a function. All above the worker is the real code, at its defaults.

A run is `run(revision, launcher)`. It returns the metrics by name, or a Failure. Where the training is long,
it is `run(revision, launcher, steps)`, with None for a whole run. With `pair(first, second)`, which returns the
metrics of both revisions, runs can take turns.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import cache
from pathlib import Path

from trainbisect.blame.bisector import Bisector
from trainbisect.blame.pair_comparison import judge_pair
from trainbisect.blame.range_search import search_range
from trainbisect.environments.installation import Installation
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.executors.executor import Executor
from trainbisect.executors.worker import TurnLock, Worker
from trainbisect.experiment.ends import measure_ends
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.pairs import as_measured
from trainbisect.experiment.replay import Replay
from trainbisect.search.types import Settings
from trainbisect.values.budget import Budget
from trainbisect.values.history import History
from trainbisect.values.launch import Launcher
from trainbisect.values.measurement import (
    PEAK_MEMORY,
    STEP_SECONDS,
    STEPS_TRAINED,
    Environment,
    Machine,
    Measurement,
    Observation,
    Stepping,
    TimingGroup,
    WorkerId,
    needs_cold_start,
)
from trainbisect.values.metric import Failure, is_varying_cost, metric_from_name
from trainbisect.values.options import Options, VerdictOptions
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.progress import Observer
from trainbisect.values.revision import Project, Revision, Source
from trainbisect.values.workload import Workload

_SOURCE = Source(Path(), (), ("toy",), Project(None))
_INSTALLATION = Installation(Path("python"), Environment("one", "3", {}))


@cache
def commits(length):
    """A line in which each commit's id is its position."""
    date = datetime(2024, 1, 1, tzinfo=timezone.utc)
    return [Revision(str(at), date, parents=(str(at - 1),) if at else ()) for at in range(length + 1)]


def culprits(result):
    return [int(change.culprit.id) for change in result.changes if change.culprit]


class _Line(History):
    """No commit edits another's lines."""

    name = "line"

    def resolve(self, name):
        return commits(int(name))[-1]

    def between(self, good, bad):
        return commits(int(bad))[int(good) :]

    def source(self, revision):
        return _SOURCE

    def rewrites(self, path):
        return []


@dataclass(frozen=True)
class _Function(Workload):
    wanted: tuple
    is_built_in: bool
    total_steps: int | None  # of a long training
    steps: int | None = None
    is_pilot: bool = False
    description = fingerprint = "a function"
    launch = read = None

    def metric(self, name, unit=""):
        return metric_from_name(name, unit)

    @property
    def ignores_start_up(self):
        return self.is_built_in

    @property
    def may_be_shortened(self):
        return self.total_steps is not None

    def as_pilot(self):
        return replace(self, is_pilot=True)

    def cut_short(self, steps):
        return replace(self, steps=steps)


class _OneEnvironment(EnvironmentPool):
    runtime = None

    def candidates(self, revision, project, thorough):
        yield _INSTALLATION


class _InProcess(Worker):
    id, name, notes, takes_shortcuts = WorkerId(), "here", (), True

    machine = Machine("here", "Linux", "x86_64", "any", 2, 2**30)

    def __init__(self, run, pair):
        self._run, self._pair, self.takes_turns = run, pair, pair is not None

    def source(self, revision):
        return _SOURCE

    partner_source = source

    def measure(self, spec, pool):
        return self._measured(spec, self._run)

    def measure_pair(self, specs, pool, plan):
        results = iter(self._pair(*(spec.revision for spec in specs)))
        return [self._measured(spec, lambda *_: next(results)) for spec in specs]

    def _measured(self, spec, run):
        launcher = spec.warm.launcher if spec.warm else Launcher.COLD
        workload, group = spec.workload, TimingGroup(launcher=launcher)
        if workload.is_pilot:
            pace = {STEP_SECONDS: Observation(1.0)}
            return Measurement(spec.revision.id, "one", pace, stopped_after=3, planned_steps=workload.total_steps)
        result = run(spec.revision, launcher, *([workload.steps] if workload.total_steps else []))
        if workload.total_steps and not isinstance(result, Failure):
            result = {STEPS_TRAINED: Observation(workload.steps or workload.total_steps, by_name_only=True), **result}
        if isinstance(result, Failure):
            return Measurement(spec.revision.id, "one", {}, result, 1.0, group)
        is_lost = (needs_cold_start if spec.warm.timed else is_varying_cost) if spec.warm else lambda metric: False
        metrics = {
            name: value if isinstance(value, Observation) else Observation(value)
            for name, value in result.items()
            if not is_lost(spec.workload.metric(name))
        }
        made = Measurement(spec.revision.id, "one", metrics, None, 1.0, group, stopped_after=workload.steps)
        if not self.takes_turns:
            return made
        memory = {PEAK_MEMORY: Observation(1.0, by_name_only=True)}
        return replace(made, metrics=metrics | memory, stepping=Stepping(55, 50, 0.5, 0.01, 0.0, on_cpu=True))

    def observe(self, spec, pool, watchers):
        return Measurement(spec.revision.id, "one", {}), ProbeEvents(())


class _NoJournal:
    def __init__(self, seed):
        self.seed = seed

    def _nothing(self, *arguments):
        return None

    begin = take = record = next_context = _nothing


class InProcess:
    """One call of the tool. Without a seed it uses the real journal, and the seed that is kept there."""

    def __init__(
        self, run, *metrics, seed=None, history=None, built_in=False, observer=None, steps=None, pair=None, **verdict
    ):
        self.options = VerdictOptions(metrics, **verdict)
        history, workload, worker = history or _Line(), _Function(metrics, built_in, steps), _InProcess(run, pair)
        replay = Replay(history, workload, Options(verdict=self.options)) if seed is None else _NoJournal(seed)
        budget = Budget(self.options.max_measurements or Settings.max_measurements, outlasts_interrupt=True)
        executor = Executor([worker], 1, TurnLock(), worker)
        self.experiment = Experiment(
            history, workload, _OneEnvironment(), executor, replay, budget, observer or Observer()
        )
        self.measurements = self.experiment.measurements

    def find(self, bad, good=0, first_suspects=()):
        revisions = self.experiment.history.between(str(good), str(bad))
        self.experiment.begin_search(revisions[0], revisions[-1])
        return search_range(Bisector(self.experiment, self.options, culprits=set(map(str, first_suspects))), revisions)

    def compare(self, *metrics):
        """The commits 0 and 1."""
        ends = measure_ends(self.experiment, *commits(1))
        return judge_pair(self.experiment, as_measured(self.experiment, *commits(1)), metrics, self.options, ends)
