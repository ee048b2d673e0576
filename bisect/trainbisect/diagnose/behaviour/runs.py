"""`explain`: run two revisions on the same weights and inputs, and say how their behaviour differs."""

import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace

from trainbisect.base.codec import decode
from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import counted
from trainbisect.diagnose.behaviour.differences import differences, operators
from trainbisect.diagnose.behaviour.recording import Behaviour
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.opening import open_experiment
from trainbisect.experiment.pairs import Side
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.options import Target
from trainbisect.values.progress import Observer
from trainbisect.values.records.explanation import Aspect, Difference, Explanation
from trainbisect.values.revision import Revision
from trainbisect.workloads.benchmarks.benchmark import Benchmark

# A slow operator is believed when it shows in this many further pairs of runs. One stall of the machine does not.
_TIMING_REPEATS = 2
_DRAWN_BY_CHANCE = (Aspect.INPUTS, Aspect.WEIGHTS)


@dataclass(frozen=True)
class _Run:
    side: Side
    behaviour: Behaviour
    failure: Failure | None


def explain(target: Target, good: str, bad: str, observer: Observer) -> Explanation:
    target.require_one_worker("explain")
    with open_experiment(target, (), observer) as experiment:
        revisions = [experiment.history.resolve(name) for name in (good, bad)]
        experiment.plan(*revisions)
        return explain_sides(experiment, *(_ways_to_run(experiment, revision) for revision in revisions))


def explain_sides(experiment: Experiment, good: Iterator[Side], bad: Iterator[Side]) -> Explanation:
    """Each side runs in the first of its environments that can start it. None of the runs is recorded."""
    with tempfile.TemporaryDirectory(prefix="trainbisect-", ignore_cleanup_errors=True) as folder:
        watching = _Watching(experiment, folder)
        old, new = watching.first_to_start(good, leads=True), watching.first_to_start(bad, leads=False)
        if not (old.behaviour.calls or new.behaviour.calls):
            raise _nothing_seen(old if old.failure else new)
        found, notes = watching.confirmed(old, new)
    if old.side.choice.installation != new.side.choice.installation:
        notes.append("The two sides ran in different environments, so a difference may come from a dependency.")
    calls = (*old.behaviour.calls, *new.behaviour.calls)
    return Explanation(
        good=old.side.revision,
        bad=new.side.revision,
        workload=experiment.workload.description,
        watched=_extent(max(old.behaviour, new.behaviour, key=lambda side: len(side.calls))),
        differences=tuple(found),
        bad_inputs=tuple(dict.fromkeys(text for call in calls for text in call.bad_inputs)),
        operators=tuple(operators(old.behaviour, new.behaviour)),
        notes=tuple(notes),
    )


@dataclass(frozen=True)
class _Watching:
    experiment: Experiment
    folder: str

    def first_to_start(self, sides: Iterator[Side], leads: bool) -> _Run:
        for side in sides:
            run = self._run(side, leads)
            if run.behaviour.calls or not (run.failure and run.failure.dependency_involved):
                break
        if run.failure and not run.failure.is_evidence and not run.behaviour.calls:
            raise _nothing_seen(run)
        return run

    def confirmed(self, old: _Run, new: _Run) -> tuple[list[Difference], list[str]]:
        """The differences that are not chance, and notes on the others."""
        if silent := next((run for run in (old, new) if run.failure and not run.behaviour.calls), None):
            return [_failed_early(silent, is_bad=silent is new)], []
        found, notes = differences(old.behaviour, new.behaviour), []
        if any(each.aspect in _DRAWN_BY_CHANCE for each in found):
            again = differences(old.behaviour, self._run(old.side, leads=False).behaviour)
            for aspect in (aspect for aspect in _DRAWN_BY_CHANCE if any(each.aspect is aspect for each in again)):
                notes.append(f"The {aspect.value} change from run to run, whatever the revision.")
                found = [each for each in found if each.aspect is not aspect or each.bad != "other values"]
        for _ in range(_TIMING_REPEATS):
            if any(each.aspect is Aspect.TIME for each in found):
                pair = [self._run(run.side, leads=False).behaviour for run in (old, new)]
                repeated = {each.summary for each in differences(*pair)}
                found = [each for each in found if each.aspect is not Aspect.TIME or each.summary in repeated]
        for run in (old, new):
            if run.failure and not any(call.error for call in run.behaviour.calls):
                notes.append(f"At {run.side.revision.label} the run then failed: {run.failure.text}")
        return found, notes

    def _run(self, side: Side, leads: bool) -> _Run:
        experiment, workload = self.experiment, self.experiment.workload
        if isinstance(workload, Benchmark):
            workload = replace(workload, wanted=())  # asked for few metrics, it may stop before the backward pass
        experiment.observer.say(f"watching {side.revision.label}")
        options = {"folder": self.folder, "leads": leads, "run": uuid.uuid4().hex}
        measurement, events = experiment.observe(side.revision, {"behaviour": options}, side.choice, workload)
        seen = next(iter(events.of_kind("behaviour")), None)
        # The probe ends a run that has shown enough, and a benchmark then gives no answer.
        failure = None if seen and seen["ended_it"] else measurement.failure
        return _Run(side, decode(Behaviour, seen) if seen else Behaviour(), failure)


def _ways_to_run(experiment: Experiment, revision: Revision) -> Iterator[Side]:
    """Measuring would choose the environment too, but only by running the whole workload."""
    return (Side(revision, choice) for choice in experiment.ways_to_place(revision))


def _failed_early(run: _Run, is_bad: bool) -> Difference:
    signature = run.failure.text if run.failure else ""
    if is_bad:
        return Difference(Aspect.ERROR, f"The run now fails before it calls a model: {signature}", "runs", "fails")
    return Difference(Aspect.ERROR, f"The run used to fail before it called a model: {signature}", "fails", "runs")


def _nothing_seen(run: _Run) -> SetupError:
    failure, label = run.failure, run.side.revision.label
    if failure is None:
        return SetupError(
            "the workload called no PyTorch model, so there is no behaviour to compare",
            "passes that only export or trace a model are left out",
            next_step="trainbisect find with --hunks, which needs only a metric",
        )
    if failure.kind is FailureKind.UNAVAILABLE:
        cause, _, next_step = failure.signature.rpartition("; ")
        return SetupError(f"at {label}, {cause or next_step}", next_step=next_step if cause else "another revision")
    return SetupError(
        f"at {label} the workload fails before it calls a model: {failure.text}",
        *(f"| {line}" for line in failure.detail.splitlines()[-5:]),
        next_step="make it run there; --with NAME adds a dependency, and --python PATH uses your own environment",
    )


def _extent(behaviour: Behaviour) -> str:
    calls = behaviour.calls
    backward = sum(any(event.is_gradient for event in call.events) for call in calls)
    modules = len({event.name for call in calls for event in call.events if event.what == "output"})
    models = ", ".join(dict.fromkeys(call.model for call in calls))
    return f"{len(calls)} forward and {backward} backward of {models}, in {counted(modules, 'module')}"
