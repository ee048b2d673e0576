"""On a GPU, autograd runs the backward pass in a thread of its own."""

from pathlib import Path

import pytest

from trainbisect.diagnose.profile.frames import FrameNames, frame_in_trace
from trainbisect.diagnose.profile.hotspots import allocations
from trainbisect.diagnose.profile.memory_runs import alive_at_peak
from trainbisect.diagnose.profile.narrowing import SideCosts
from trainbisect.diagnose.profile.operators import costs_of, step_bounds
from trainbisect.diagnose.profile.trace_file import TraceEvent, read_trace
from trainbisect.report.explain.wording import headline
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.revision import Project, Source


def frames(raw):
    return tuple(frame_in_trace(*each) for each in raw)


def test_the_line_that_waits_for_that_thread_does_not_get_its_time_too():
    def span(category, name, start, length, thread):
        return TraceEvent(ph="X", cat=category, name=name, ts=start, dur=length, tid=thread)

    node = "autograd::engine::evaluate_function: MmBackward0"
    (step,) = costs_of(
        [
            span("python_function", "train.py(9): step", 0, 10_000, 1),
            span("cpu_op", "aten::ones_like", 0, 1000, 1),
            *(span("cpu_op", node, start, 4000, 2) for start in (1500, 5500)),
        ],
        frames,
    )
    assert sum(step.host.values()) == pytest.approx(10)
    assert sum(cost for stack, cost in step.host.items() if stack.frames) == pytest.approx(2)


def test_the_host_s_time_in_a_real_trace_adds_up_to_no_more_than_its_steps(shared_file):
    events = read_trace(shared_file("data/h200/gpt2-good.json.gz"))
    whole = sum(end - start for start, end in step_bounds(events)) / 1000
    assert sum(sum(step.host.values()) for step in costs_of(events, frames)) == pytest.approx(whole, rel=0.05)


def test_memory_that_is_allocated_with_no_python_frames_stays_in_the_report(tmp_path):
    def peak(size):
        events = ProbeEvents(({"kind": "allocations", "device": "gpu", "stacks": [[size, []]]},))
        return [alive_at_peak(events, FrameNames(Source(tmp_path, (), (), Project(None)), events, Path()))["gpu"]]

    (grown,) = allocations(SideCosts(peak(2**20), peak(2**30)), "gpu")
    assert (
        headline(grown.found) == "More GPU memory in a thread with no Python frames, such as that of the backward pass"
    )
