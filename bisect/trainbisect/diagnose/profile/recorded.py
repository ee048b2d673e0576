"""Compares two traces that torch.profiler recorded elsewhere."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import counted, quantities_text
from trainbisect.diagnose.profile.counts import count_difference, wait_differences
from trainbisect.diagnose.profile.flame import flame_graph
from trainbisect.diagnose.profile.frames import RawFrame, frame_in_trace
from trainbisect.diagnose.profile.hotspots import Steps, step_hotspots
from trainbisect.diagnose.profile.narrowing import Limits, Place
from trainbisect.diagnose.profile.operators import StepCosts, costs_of, has_operators, step_bounds
from trainbisect.diagnose.profile.stacks import Frame
from trainbisect.diagnose.profile.trace_file import HOW_TO_RECORD, read_trace
from trainbisect.values.records.explanation import Aspect, Explanation
from trainbisect.values.revision import Revision

_HOST = Limits(amount=1.0, drifts=True)
# Each side is one process, which profiling slowed. Unless a function's calls changed too, its time must have by this.
_SURE_FACTOR = 2.5
_COMPILATION = "entire_frame_compile"


@dataclass(frozen=True)
class _Recording:
    steps: list[StepCosts]
    compilations: int
    step_ms: float  # of a typical one, or 0 if none is marked

    @property
    def marks_steps(self) -> bool:
        return self.step_ms > 0

    @property
    def has_stacks(self) -> bool:
        return any(stack.frames for step in self.steps for stack in step.host)

    @property
    def has_kernels(self) -> bool:
        return any(step.kernels for step in self.steps)


def explain_traces(good: Path, bad: Path) -> Explanation:
    old, new = _read(good), _read(bad)
    _require_alike({good: old, bad: new})
    steps, per = Steps(old.steps, new.steps), "step" if old.marks_steps else "run"

    def believed(place: Place) -> bool:
        calls = [sum(side.values()) for side in steps.means(lambda step: step.calls, place)]
        return calls[0] != calls[1] or max(place.before, place.after) >= _SURE_FACTOR * min(place.before, place.after)

    host, kernels = steps.runs(lambda step: step.host), steps.runs(lambda step: step.kernels)
    graphs = [flame_graph(f"GPU kernels, for each {per}", kernels)] * steps.has_kernels
    compilations = count_difference(Aspect.COMPILATION, "Compilations", old.compilations, new.compilations)
    return Explanation(
        good=_as_revision(good),
        bad=_as_revision(bad),
        workload="two recorded traces",
        watched=f"{len(old.steps)} and {counted(len(new.steps), 'step')}" if old.marks_steps else "the whole of each",
        differences=(*wait_differences(steps), *compilations),
        hotspots=tuple(replace(each.found, per=per) for each in step_hotspots(host, _HOST, steps, believed)),
        flame_graphs=(*graphs, flame_graph(f"Host time under the profiler, for each {per}", host)),
        not_watched=tuple(_not_watched(old)),
        notes=tuple(_notes(old, new)),
    )


def _read(path: Path) -> _Recording:
    events = read_trace(path)
    if not has_operators(events):
        raise SetupError(f"{path} is not a trace of torch.profiler", "it holds no operator", next_step=HOW_TO_RECORD)
    compilations = sum(each.name.startswith(_COMPILATION) for each in events)
    step_ms = statistics.median([(end - start) / 1000 for start, end in step_bounds(events)] or [0])
    return _Recording(costs_of(events, _frames), compilations, step_ms)


def _frames(raw: Iterable[RawFrame]) -> tuple[Frame, ...]:
    return tuple(frame_in_trace(*each) for each in raw)


def _require_alike(recordings: dict[Path, _Recording]) -> None:
    """Otherwise all of one side's time would look new."""
    parts = {"Python stacks": "has_stacks", "GPU kernels": "has_kernels", "marked steps": "marks_steps"}
    for what, name in parts.items():
        having = [path for path, each in recordings.items() if getattr(each, name)]
        if 0 < len(having) < len(recordings):
            raise SetupError(f"only {having[0]} has {what}", next_step="record both with the same profiler settings")


def _notes(old: _Recording, new: _Recording) -> Iterator[str]:
    if not old.marks_steps:
        yield "No steps are marked, so the comparison holds only if both traces cover the same amount of work."
    elif max(old.step_ms, new.step_ms) > _HOST.factor * min(old.step_ms, new.step_ms):
        before, after = quantities_text("seconds", old.step_ms / 1000, new.step_ms / 1000)
        yield (
            f"Under the profiler a step took {before}, and now takes {after}. A function whose operator calls are "
            f"unchanged is named only from {_SURE_FACTOR} times; `explain` on the two revisions sees smaller changes."
        )
    yield "Profiling slows the host, so only kernel times and counts are true to an ordinary run."


def _not_watched(recording: _Recording) -> Iterator[str]:
    yield "memory and values, which need a run"
    if not recording.has_stacks:
        yield "Python functions (record with with_stack=True)"
    if not recording.has_kernels:
        yield "GPU kernels (the traces have none)"


def _as_revision(path: Path) -> Revision:
    return Revision(str(path), datetime.fromtimestamp(path.stat().st_mtime, timezone.utc), is_commit=False)
