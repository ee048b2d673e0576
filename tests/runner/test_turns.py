"""Real processes with the probe's clock, and no torch."""

import json
import subprocess
import sys
import threading
from functools import partial

import psutil
import pytest

from trainbisect.runner.process import Stopped
from trainbisect.runner.turns import CannotTakeTurns, in_turns
from trainbisect.values.launch import TurnPlan
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Failure, FailureKind

SCRIPT = """
import json, os, sys, time, psutil
from trainbisect_probe.steps import turns

options, folder, steps, action = json.loads(sys.argv[1])
place = options["place"]
open(f"{folder}/pid{place}", "w").write(str(worker := os.fork() or time.sleep(600) or os._exit(0)))
turns.start(options, lambda *args, **fields: None)
clock = turns.PausingClock()
clock.training_began("cpu", 1)
for step in range(steps):
    if step:
        exec(action)
        print(end=str(place), file=open(f"{folder}/order", "a"), flush=True)
    clock.step_ended(step)
json.dump(clock._step_seconds(), open(f"{folder}/seconds{place}", "w"))
"""


@pytest.fixture
def pair(tmp_path):
    def run(steps, action, place):
        arguments = json.dumps([place.options, tmp_path, steps, action], default=str)
        with subprocess.Popen([sys.executable, "-c", SCRIPT, arguments], start_new_session=True) as child:
            place.began(psutil.Process(child.pid))
            while child.poll() is None and not place.stop.wait(0.01):
                pass
            subprocess.run(["kill", "-KILL", "--", f"-{child.pid}"], capture_output=True)
        return Measurement("", "", {}, Failure(FailureKind.CRASH, "it failed") if child.returncode else None)

    def make(action="", steps=(7, 7), per_turn=1, patience=60.0, memory=0, interrupt=None):
        runs = [partial(run, each, action) for each in steps]
        in_turns(runs, TurnPlan(7, per_turn, patience, memory), tmp_path, interrupt or threading.Event())
        return (tmp_path / "order").read_text()

    return make


@pytest.mark.parametrize(("per_turn", "order"), [(1, "010101010101"), (4, "000011110011")])
def test_the_steps_alternate(pair, per_turn, order):
    assert pair(per_turn=per_turn) == order


def test_a_run_with_other_steps_than_expected_still_ends(pair):
    assert sorted(pair(steps=(3, 9))) == ["0"] * 2 + ["1"] * 8


def test_the_worker_of_the_waiting_run_is_stopped(pair):
    action = """
other = psutil.Process(int(open(f"{folder}/pid{1 - place}").read()))
while other.status() != psutil.STATUS_STOPPED:
    time.sleep(0.001)
assert psutil.Process(worker).status() != psutil.STATUS_STOPPED
"""
    assert pair(action, patience=20) == "01" * 6


def test_the_other_run_s_turn_is_not_counted(pair, tmp_path):
    pair("time.sleep(place * (step == 3))")
    quick, slow = (json.loads((tmp_path / f"seconds{place}").read_text()) for place in (0, 1))
    assert sum(quick) < 1 <= slow[3]


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ({"action": "assert place"}, "it failed"),
        ({"action": "time.sleep(600)", "patience": 0.5}, "made no step"),
        ({"memory": 2**60}, "memory"),
    ],
)
def test_what_keeps_two_runs_apart_is_named(pair, how, reason):
    with pytest.raises(CannotTakeTurns, match=reason):
        pair(**how)


def test_an_interrupt_ends_both(pair):
    threading.Timer(0.3, (interrupt := threading.Event()).set).start()
    with pytest.raises(Stopped):
        pair("time.sleep(600)", interrupt=interrupt)
