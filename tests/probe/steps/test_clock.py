import sys
from types import SimpleNamespace

from trainbisect_probe.steps import clock as step_clock
from trainbisect_probe.steps.clock import WARM_UP_STEPS, StepClock
from trainbisect_probe.steps.events import StepEvents
from trainbisect_probe.steps.trainer import TrainerFeed


def timed(device, step_seconds, timeline):
    """Drive a clock as a Trainer would, with 8 samples to a step."""
    callbacks = []
    clock = StepClock()
    TrainerFeed(SimpleNamespace(add_callback=callbacks.append), StepEvents(clock))
    (callback,) = callbacks
    args = SimpleNamespace(
        device=SimpleNamespace(type=device), train_batch_size=2, gradient_accumulation_steps=2, world_size=2
    )
    callback.on_train_begin(args, None, None, model=None)
    for number, seconds in enumerate(step_seconds, 1):
        callback.on_step_begin(args, None, None, model=None)
        timeline.now += seconds
        callback.on_step_end(args, SimpleNamespace(global_step=number), None, model=None)
    return clock


def host_timeline(monkeypatch):
    timeline = SimpleNamespace(now=0.0)
    monkeypatch.setattr(step_clock, "time", SimpleNamespace(perf_counter=lambda: timeline.now))
    return timeline


def test_warm_up_is_left_out_of_the_rates(monkeypatch):
    clock = timed("cpu", [30] * WARM_UP_STEPS + [1, 2], host_timeline(monkeypatch))
    assert (clock.steady_rates(), clock.warmed_up) == ([8, 4], True)


def test_a_run_that_ends_within_the_warm_up_gives_its_last_step_and_says_so(monkeypatch):
    clock = timed("cpu", [30, 2], host_timeline(monkeypatch))
    assert (clock.steady_rates(), clock.warmed_up) == ([4], False)


def test_time_that_xla_still_needs_counts_toward_the_step(monkeypatch):
    timeline = host_timeline(monkeypatch)

    def wait_device_ops():
        timeline.now += 3

    monkeypatch.setitem(sys.modules, "torch_xla.core.xla_model", SimpleNamespace(wait_device_ops=wait_device_ops))
    assert timed("xla", [1], timeline).steady_rates() == [2]


def test_cuda_steps_are_timed_on_the_gpu_and_waited_for_only_at_the_end(monkeypatch):
    gpu = SimpleNamespace(now=0.0, waits=0)

    class Event:
        def __init__(self, enable_timing):
            assert enable_timing

        def record(self):
            self.at = gpu.now

        def synchronize(self):
            gpu.waits += 1

        def elapsed_time(self, end):
            return (end.at - self.at) * 1000

    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=SimpleNamespace(Event=Event)))
    clock = timed("cuda", [1, 4], gpu)
    assert gpu.waits == 0
    assert (clock.steady_rates(), gpu.waits) == ([2], 1)
