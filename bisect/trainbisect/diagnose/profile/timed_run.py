"""What the probe saw in one profiled run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from trainbisect.base.codec import decode
from trainbisect.diagnose.profile.frames import FrameNames
from trainbisect.diagnose.profile.operators import Mark, StepCosts, costs_of
from trainbisect.diagnose.profile.samples import StackStretch, costs_between, stretches_of
from trainbisect.diagnose.profile.stacks import Costs, Stack, summed
from trainbisect.diagnose.profile.trace_file import read_trace
from trainbisect.values.probe_events import ProbeEvents

UNSTEADY_STEPS = 2  # the first warms up, and torch's profiler slows the second


@dataclass(frozen=True)
class Moment:
    """The end of a step or of the run. The field names are those of the probe's report."""

    time: float = math.inf
    step: int | None = None
    host_bytes: int = 0  # the peak so far
    gpu_bytes: int = 0
    graph_breaks: int = 0
    graphs: int = 0
    recompilations: int = 0


@dataclass(frozen=True)
class TimedRun:
    stretches: Sequence[StackStretch]
    sample_ms: float
    steps: Sequence[Moment]
    end: Moment
    was_ended: bool  # by the probe, before the script was through
    operators: Sequence[StepCosts]
    faults: Sequence[str]  # what could not be watched, and why

    @classmethod
    def read(cls, events: ProbeEvents, names: FrameNames) -> "TimedRun":
        progress = events.of_kind("progress")
        # Of the processes of a shell script or a launcher: the one that trains, or else the largest.
        main = max(progress, key=lambda each: (each["step"] or 0, each["host_bytes"]), default={}).get("pid")
        moments = [decode(Moment, each) for each in progress if each["pid"] == main]
        sampled, samples = {each["pid"] for each in events.of_kind("sampled")}, events.of_kind("samples")
        stretches = [
            stretch
            for each in samples
            if Path(each["file"]).exists()
            for stretch in stretches_of(read_trace(Path(each["file"])), each["began"], sampled, names)
        ]
        operators = [
            step
            for each in events.of_kind("operators")
            if each["pid"] == main
            for step in costs_of(read_trace(Path(each["file"])), names.frames, decode(list[Mark], each["marks"]))
        ]
        faults = [f"Python functions (py-spy: {each['error']})" for each in events.of_kind("sampler_fault")]
        faults += [] if samples or faults else ["Python functions (the run ended without Python's clean-up)"]
        faults += [f"operators and kernels ({each['error']})" for each in events.of_kind("operators_fault")]
        faults += ["the other ranks"] * any(each.get("rank") not in (None, "0") for each in events.of_kind("import"))
        return cls(
            stretches=stretches,
            sample_ms=max((each["seconds"] * 1000 for each in samples), default=0.0),
            steps=[each for each in moments if each.step],
            end=moments[-1] if moments else Moment(),
            was_ended=bool(events.of_kind("ended")),
            operators=operators,
            faults=faults,
        )

    def without_waits(self) -> "TimedRun":
        return replace(self, stretches=[each for each in self.stretches if not each.stack.is_waiting])

    def in_foreground(self) -> "TimedRun":
        """Only its main threads, which run from start to end, waits included."""
        return replace(self, stretches=[each for each in self.stretches if not each.stack.is_in_background])

    def steady(self, last: int) -> Costs:
        """For one of the steps up to this one."""
        start, end = self.steps[UNSTEADY_STEPS - 1].time, self.steps[last - 1].time
        return self._with_backward_tied(costs_between(self.stretches, start, end, last - UNSTEADY_STEPS))

    def outside_steps(self, to_its_end: bool) -> tuple[Costs, Costs]:
        """The imports, and the rest. That has the first step, since nothing tells where it begins."""
        start, end = (self.steps[0].time, self.steps[-1].time) if len(self.steps) > 1 else (math.inf, math.inf)
        parts = [(-math.inf, start), *[(end, math.inf)] * to_its_end]
        costs = summed(item for part in parts for item in costs_between(self.stretches, *part).items())
        imports = {stack: cost for stack, cost in costs.items() if stack.importing}
        return imports, {stack: cost for stack, cost in costs.items() if not stack.importing}

    def _with_backward_tied(self, costs: Costs) -> Costs:
        """The sampler sees the backward pass as one line. Its time is shared out as the operators' was."""
        weights = summed(
            (stack, cost)
            for step in self.operators
            for stack, cost in step.host.items()
            if stack.operator and (stack.backward or _is_in_engine(stack)) and not step.kernels
        )
        if not (whole := sum(weights.values())):
            return costs
        spent = sum(cost for stack, cost in costs.items() if _is_in_engine(stack))
        others = ((stack, cost) for stack, cost in costs.items() if not _is_in_engine(stack))
        return summed([*others, *((stack, spent * weight / whole) for stack, weight in weights.items())])


def _is_in_engine(stack: Stack) -> bool:
    """Whether it is in a backward pass, and not in code of the project's that this called."""
    own = max((at for at, frame in enumerate(stack.frames) if frame.is_own), default=-1)
    return any(frame.function == "backward" and frame.path.startswith("torch/") for frame in stack.frames[own + 1 :])
