"""`run` with workers."""

import json

import pytest

from trainbisect.commands.requests.options import options_from
from trainbisect.commands.sweep import run as sweeping
from trainbisect.executors.local import SHARE_DEVICES
from trainbisect.runner.devices import visible_cores
from trainbisect.values.options import SweepRequest
from trainbisect.values.progress import Observer
from trainbisect.values.records.sweep import TaskStatus


def sweep(toy, desk, **flags):
    options = options_from({"repo": str(toy), **flags})
    return sweeping.sweep(SweepRequest(((toy.start, "main"),), ("fit",), desk / "results", options), Observer())


@pytest.mark.parametrize("shared", ["0", "1"])
def test_each_commit_gets_its_own_value_once_under_the_name_of_the_share(toy, desk, monkeypatch, shared):
    values = {toy.start: 1.0} | {toy.value(float(value)): float(value) for value in range(2, 8)}
    (desk / "trainbisect.toml").write_text('[benchmarks.fit]\ncommand = ["python", "bench.py"]\n')
    monkeypatch.setattr("trainbisect.executors.local.visible_cores", lambda: visible_cores()[:2])
    monkeypatch.setenv(SHARE_DEVICES, shared)
    record = sweep(toy, desk, jobs=3)
    assert [task.status for task in record.tasks] == [TaskStatus.MEASURED] * len(values)
    assert record.machine.endswith("-shared") == (shared == "1")
    for commit, value in values.items():
        (path,) = (desk / "results" / record.machine).glob(f"{commit[:8]}-*.json")
        assert json.loads(path.read_text())["results"]["fit.Fit.track_loss"][0].count(value) == 1
    assert {task.status for task in sweep(toy, desk, jobs=3).tasks} == {TaskStatus.STORED}
