import os
import queue
import sys
import threading
from contextlib import nullcontext
from types import SimpleNamespace

from trainbisect_probe.steps import turns
from trainbisect_probe.steps.waits import Waits


def test_a_gpu_is_drained_once_a_turn_and_the_pause_is_left_out_of_its_stamps(monkeypatch):
    now, drained = [0.0], []

    class Event(SimpleNamespace):
        def record(self):
            self.at = now[0]

        def synchronize(self):
            pass

        def elapsed_time(self, end):
            return (end.at - self.at) * 1000

    def other_has_its_turn(path, news):
        now[0] += 100

    cuda = SimpleNamespace(Event=Event, synchronize=drained.append, device=lambda name: nullcontext())
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    monkeypatch.setattr(turns, "time", SimpleNamespace(perf_counter=lambda: now[0], monotonic=lambda: now[0]))
    monkeypatch.setattr(turns, "write_at_once", other_has_its_turn)
    monkeypatch.setattr(turns, "posix", SimpleNamespace(open=lambda path, flags: answered(b"10 -1")))
    monkeypatch.setattr(turns, "at_end", lambda call: None)
    monkeypatch.setattr(Waits, "watch", lambda self: None)
    monkeypatch.setattr(turns.PausingClock, "turns", turns._Turns({"place": 0, "go": "", "paused": ""}, print))
    clock = turns.PausingClock()
    clock.training_began("cuda:1", 8)
    for step in range(25):
        now[0] += 2
        clock.step_ended(step)
    assert (drained, clock.steady_rates()) == (["cuda:1"] * 3, [4] * 20)


def answered(answer):
    reading, writing = os.pipe()
    os.write(writing, answer)
    os.close(writing)
    return reading


def test_only_the_training_thread_s_waits_count(monkeypatch):
    monkeypatch.setattr(threading.Condition, "wait", threading.Condition.wait)  # so that it is put back
    monkeypatch.setattr("trainbisect_probe.steps.waits._imported", lambda module, name: None)
    (waits := Waits()).watch()
    batches = queue.Queue()
    threading.Timer(0.2, batches.put, [1]).start()
    batches.get()
    assert waits.take() > 0.05
    other = threading.Timer(0.05, batches.put, [2])
    other.start()
    waits.take()
    other.join()
    assert (batches.get(), waits.take()) == (2, 0)
