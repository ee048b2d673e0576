"""Runs two revisions on the same weights and inputs, and keeps the differences that are not chance."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from trainbisect.base.codec import decode
from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import counted
from trainbisect.config.folders import cache_folder
from trainbisect.diagnose.behaviour.differences import differences, mismatched, operators
from trainbisect.diagnose.behaviour.recording import Behaviour
from trainbisect.diagnose.behaviour.weights import WeightDtypes, weight_differences
from trainbisect.diagnose.watching import Watching
from trainbisect.experiment.ends import unavailable_error
from trainbisect.experiment.pairs import Pair
from trainbisect.experiment.selector import Side
from trainbisect.runner.protection.scratch import scratch_folder
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.records.explanation import Aspect, Difference, Explanation


@dataclass(frozen=True)
class _Run:
    side: Side
    behaviour: Behaviour
    weights: WeightDtypes
    failure: Failure | None


def compare_behaviour(
    watching: Watching, pair: Pair, so_far: Explanation, others: tuple[Iterable[Side], Iterable[Side]] = ((), ())
) -> tuple[Pair, Explanation]:
    """A side that cannot start goes on to its `others`, which are further environments."""
    with scratch_folder(cache_folder()) as folder:
        recorder = _Recorder(watching, str((folder / "tmp").resolve()))
        old = recorder.first_to_start(chain([pair.before], others[0]), leads=True)
        new = recorder.first_to_start(chain([pair.after], others[1]), leads=False)
        if old.failure and new.failure and not (old.behaviour.calls or new.behaviour.calls):
            raise _cannot_start(old.side, old.failure)
        found, notes = recorder.confirmed(old, new)
    calls = (*old.behaviour.calls, *new.behaviour.calls)
    fuller = max(old.behaviour, new.behaviour, key=lambda side: len(side.calls))
    return Pair(old.side, new.side), so_far.with_watched(
        _extent(fuller),
        differences=tuple(found),
        bad_inputs=tuple(dict.fromkeys(text for call in calls for text in call.bad_inputs)),
        operators=tuple(operators(old.behaviour, new.behaviour)),
        notes=tuple(notes),
        not_watched=tuple(_not_watched(fuller)),
    )


@dataclass(frozen=True)
class _Recorder:
    watching: Watching
    folder: str

    def first_to_start(self, sides: Iterable[Side], leads: bool) -> _Run:
        for side in sides:
            run = self._run(side, leads)
            if run.behaviour.calls or not (run.failure and run.failure.dependency_involved):
                break
        if run.failure and not run.failure.is_evidence and not run.behaviour.calls:
            raise _cannot_start(side, run.failure)
        return run

    def confirmed(self, old: _Run, new: _Run) -> tuple[list[Difference], list[str]]:
        """The differences that are not chance, and notes on the others."""
        if silent := next((run for run in (old, new) if run.failure and not run.behaviour.calls), None):
            return [_failed_early(silent, is_bad=silent is new)], []
        by_chance = set()
        if mismatched(old.behaviour, new.behaviour):
            by_chance = mismatched(old.behaviour, self._run(old.side, leads=False).behaviour)
        found = differences(old.behaviour, new.behaviour, by_chance)
        found += () if old.failure or new.failure else weight_differences(old.weights, new.weights)
        unsteady = (aspect.value for aspect in Aspect if aspect in by_chance)
        notes = [f"The {what} change from run to run, whatever the revision." for what in unsteady]
        for run in (old, new):
            if run.failure and not any(call.error for call in run.behaviour.calls):
                notes.append(f"At {run.side.revision.label} the run then failed: {run.failure.text}")
        return found, notes

    def _run(self, side: Side, leads: bool) -> _Run:
        options = {"folder": self.folder, "leads": leads, "run": uuid.uuid4().hex}
        run = self.watching.run(side, "watching the model of", {"behaviour.watcher": options})
        seen = next((decode(Behaviour, each) for each in run.events.of_kind("behaviour")), Behaviour())
        weights = {model: its for each in run.events.of_kind("weights") for model, its in each["dtypes"].items()}
        return _Run(side, seen, weights, run.failure)


def _failed_early(run: _Run, is_bad: bool) -> Difference:
    signature = run.failure.text if run.failure else ""
    if is_bad:
        return Difference(Aspect.ERROR, f"The run now fails before it calls a model: {signature}", "runs", "fails")
    return Difference(Aspect.ERROR, f"The run used to fail before it called a model: {signature}", "fails", "runs")


def _cannot_start(side: Side, failure: Failure) -> SetupError:
    if failure.kind is FailureKind.UNAVAILABLE:
        return unavailable_error(side.revision, failure)
    return SetupError(
        f"at {side.revision.label} the workload fails before it calls a model: {failure.text}",
        *(f"| {line}" for line in failure.detail.splitlines()[-5:]),
        next_step="make it run there; --with NAME adds a dependency, and --python PATH uses your own environment",
    )


def _extent(behaviour: Behaviour) -> str:
    calls = behaviour.calls
    backward = sum(any(event.is_gradient for event in call.events) for call in calls)
    modules = len({event.name for call in calls for event in call.events if event.what == "output"})
    models = ", ".join(dict.fromkeys(call.model for call in calls))
    return f"{len(calls)} forward and {backward} backward of {models}, in {counted(modules, 'module')}" if calls else ""


def _not_watched(behaviour: Behaviour) -> Iterator[str]:
    if not behaviour.calls:
        yield "values (the workload called no PyTorch model)"
    elif not behaviour.updates:
        yield "the optimizer (no update was seen)"
    else:
        yield "gradient clipping, and values after the first update"
        if any(update.schedule is None for update in behaviour.updates):
            yield "a learning rate that is set by hand in later steps"
