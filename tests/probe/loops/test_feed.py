"""The GPU's path, with stand-ins that count how often the host would wait for the device."""

import contextlib
import os
import sys
from types import SimpleNamespace

from trainbisect_probe.loops.calls import Calls
from trainbisect_probe.loops.feed import LoopFeed
from trainbisect_probe.loops.loaders import Loaders
from trainbisect_probe.loops.model_inputs import ModelInputs
from trainbisect_probe.steps.progress import ProgressFile
from trainbisect_probe.steps.record import TrainingRecord


class Gpu:
    def __init__(self):
        self.now, self.waits, self.current, self.stamped = 0.0, 0, "cuda:0", set()

    @contextlib.contextmanager
    def device(self, name):
        self.current = name
        yield
        self.current = "cuda:0"

    def Event(self, enable_timing):
        def record():
            event.at = self.now
            self.stamped.add(self.current)

        event = SimpleNamespace(record=record, synchronize=self.wait)
        event.elapsed_time = lambda end: (end.at - event.at) * 1000
        return event

    def wait(self):
        self.waits += 1


class Device(str):
    type = "cuda"


class Number:
    device = Device("cuda:1")

    def __init__(self, gpu, value):
        self.gpu, self.value = gpu, value

    def clone(self):
        return Number(self.gpu, self.value)

    detach = cpu = clone

    def numel(self):
        return 1

    def item(self):
        self.gpu.wait()
        return self.value

    __float__ = item

    def __truediv__(self, other):
        return Number(self.gpu, self.value / other.value)


def test_steps_on_a_second_gpu_are_timed_there_and_waited_for_only_at_the_end(monkeypatch):
    gpu = Gpu()
    nn = SimpleNamespace(Module=type("Module", (), {"__call__": lambda self: None}))
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=gpu, nn=nn))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    calls = Calls(failed=print)
    feed = LoopFeed(
        TrainingRecord(Loaders(calls), None, ProgressFile(os.devnull)), ModelInputs(calls), began=list, stop=sys.exit
    )
    optimizer, weight, scale = object(), Number(gpu, 0.0), Number(gpu, 8.0)
    for loss in (3.0, 2.0, 1.0):
        feed.backward_ended(Number(gpu, loss * scale.value))
        feed.update_began(optimizer, weight)
        gpu.now += 2
        feed.update_ended(scale, skipped=False)
        scale.value /= 2  # in place, as a GradScaler does
    assert (gpu.waits, gpu.stamped) == (0, {"cuda:1"})
    fields = feed.fields()
    assert (fields["losses"], fields["seconds"], fields["loss_scale"]) == ([(1, 3), (2, 2), (3, 1)], [2, 2, 2], 8)
