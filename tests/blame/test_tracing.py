import sys
from pathlib import Path

import pytest

from tests.experiments import experiment_with
from trainbisect.blame.tracing import Reach, trace

CODE = """\
import functools, os
TABLE = open(os.path.join(os.path.dirname(__file__), "table.txt")).read()
def never():
    return 0
class Model:
    @functools.lru_cache
    def forward(self):
        return 1
def in_thread():
    return 2
def in_fork():
    return 3
def in_child():
    return 4"""
SCRIPT = """\
import os, subprocess, sys, threading, toy
toy.Model().forward()
thread = threading.Thread(target=toy.in_thread); thread.start(); thread.join()
if os.fork() == 0:
    toy.in_fork(); os._exit(0)
os.wait()
subprocess.run([sys.executable, "-c", "import toy; toy.in_child()"])
print("loss = 1")
"""
# Python 3.12 brought another way to trace.
OTHER_PYTHONS = sorted(Path.home().glob(".pyenv/versions/3.[81][.2]*/bin/python"))


def traced(toy, desk, script, python=sys.executable):
    toy.commit("Add", {"toy/__init__.py": CODE, "toy/table.txt": "1", "toy/unused.py": "X = 1"})
    (desk / "bench.py").write_text(script)
    with experiment_with(repo=str(toy), python=str(python), command=("python", "bench.py")) as experiment:
        revision = experiment.history.resolve("main")
        experiment.measure(revision)
        result = trace(experiment, experiment.selector.side(revision))
        assert len(experiment.measurements) == 1
    return result


@pytest.mark.parametrize("python", [sys.executable, *OTHER_PYTHONS], ids=lambda path: Path(path).parts[-3])
def test_a_trace_tells_what_ran_in_every_thread_and_process(toy, desk, python):
    result = traced(toy, desk, SCRIPT, python)
    called = [span.name for span in result.files["toy/__init__.py"].called]
    assert called == ["Model.forward", "in_thread", "in_fork", "in_child"]
    assert [result.reach("toy/__init__.py", at, at) for at in (2, 4, 8)] == [Reach.LOADED, Reach.IDLE, Reach.CALLED]
    assert (result.data, result.reach("toy/unused.py", 1, 1)) == ({"toy/table.txt"}, Reach.UNUSED)
    assert result.measurement.value("loss") == 1


@pytest.mark.parametrize("ending", ["raise ValueError", "os._exit(3)", "os.kill(os.getpid(), 9)"])
def test_a_trace_survives_however_the_run_ends(toy, desk, ending):
    result = traced(toy, desk, f"import os, toy\ntoy.in_child()\n{ending}\n")
    assert [span.name for span in result.files["toy/__init__.py"].called] == ["in_child"]
    assert result.measurement.failure is not None
