"""Runs two revisions on the same weights and inputs, and keeps the differences that are not chance."""

import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass

from trainbisect.base.codec import decode
from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import counted
from trainbisect.diagnose.behaviour.differences import differences, mismatched, operators, slow_operators
from trainbisect.diagnose.behaviour.recording import Behaviour
from trainbisect.experiment.ends import unavailable_error
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.pairs import Pair
from trainbisect.experiment.selector import Side
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.records.explanation import Aspect, Difference, Explanation

# A slow operator is believed when it shows in this many further pairs of runs. One stall of the machine does not.
_TIMING_REPEATS = 2


@dataclass(frozen=True)
class _Run:
    side: Side
    behaviour: Behaviour
    failure: Failure | None


def explain_sides(experiment: Experiment, good: Iterator[Side], bad: Iterator[Side]) -> Explanation:
    """Each side runs in the first of its environments that can start it. None of the runs is recorded."""
    with tempfile.TemporaryDirectory(prefix="trainbisect-", ignore_cleanup_errors=True) as folder:
        recorder = _Recorder(experiment, folder)
        old, new = recorder.first_to_start(good, leads=True), recorder.first_to_start(bad, leads=False)
        if not (old.behaviour.calls or new.behaviour.calls):
            raise _nothing_seen(old if old.failure else new)
        found, notes = recorder.confirmed(old, new)
    if Pair(old.side, new.side).is_apart:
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
class _Recorder:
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
        by_chance, slowdowns = set(), slow_operators(old.behaviour, new.behaviour)
        if mismatched(old.behaviour, new.behaviour):
            by_chance = mismatched(old.behaviour, self._run(old.side, leads=False).behaviour)
        for _ in range(_TIMING_REPEATS):
            if slowdowns:
                slowdowns &= slow_operators(*(self._run(run.side, leads=False).behaviour for run in (old, new)))
        found = differences(old.behaviour, new.behaviour, by_chance, slowdowns)
        unsteady = (aspect.value for aspect in Aspect if aspect in by_chance)
        notes = [f"The {what} change from run to run, whatever the revision." for what in unsteady]
        for run in (old, new):
            if run.failure and not any(call.error for call in run.behaviour.calls):
                notes.append(f"At {run.side.revision.label} the run then failed: {run.failure.text}")
        return found, notes

    def _run(self, side: Side, leads: bool) -> _Run:
        experiment = self.experiment
        experiment.observer.say(f"watching {side.revision.label}")
        options = {"folder": self.folder, "leads": leads, "run": uuid.uuid4().hex}
        measurement, events = experiment.observe(side, {"behaviour.watcher": options}, experiment.workload.in_full())
        seen = next(iter(events.of_kind("behaviour")), None)
        # The probe ends a run that has shown enough, and a benchmark then gives no answer.
        failure = None if seen and seen["ended_it"] else measurement.failure
        return _Run(side, decode(Behaviour, seen) if seen else Behaviour(), failure)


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
        return unavailable_error(run.side.revision, failure)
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
