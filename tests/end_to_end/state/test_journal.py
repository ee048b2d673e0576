"""What one call of the tool takes over from an earlier one."""

import json
import os
from pathlib import Path

import pytest

from tests.command_line import find, only_change, trainbisect
from tests.indexes import serve_index, wheel
from tests.toys import LOSS, SCRIPT

pytestmark = pytest.mark.usefixtures("writable")

# Its third run presses Ctrl-C.
INTERRUPTS = """
import os, signal, time
with open('runs', 'a') as runs:
    runs.write('.')
if os.path.getsize('runs') == 3:
    os.kill(os.getppid(), signal.SIGINT)
    time.sleep(60)
"""


def journal_text():
    files = Path(os.environ["TRAINBISECT_JOURNAL"]).rglob("*")
    return "\n".join(path.read_text() for path in files if path.is_file())


def interrupt(toy, desk, variables):
    culprit = toy.step(before=1, after=1)
    (desk / "bench.py").write_text(INTERRUPTS + SCRIPT)
    assert trainbisect("find", *toy.range, *LOSS, variables=variables).returncode == 130
    return culprit


def test_runs_that_failed_while_the_network_was_down_are_made_again(toy, desk):
    culprit = toy.step(before=2, after=1)
    outage = "import os\nopen('runs', 'a').write('.')\nassert os.path.getsize('runs') < 3 or os.path.isdir('up')\n"
    (desk / "bench.py").write_text(outage + SCRIPT)
    find(*toy.range, "--max-measurements", 6, *LOSS, status=3)
    assert find(*toy.range, "--max-measurements", 6, *LOSS, status=3)["measurements"] > 0
    (desk / "up").mkdir()
    assert only_change(find(*toy.range, *LOSS))["revision"] == culprit


def test_two_indexes_have_two_journals(desk):
    (desk / "bench.py").write_text("import demo\nprint('loss =', demo.VALUE)")
    for value, status in ((1.5, 1), (2.5, 0)):
        releases = [wheel("demo", v, {"demo/__init__.py": f"VALUE = {x}"}) for v, x in (("1.0", 1.5), ("2.0", value))]
        with serve_index(*releases) as index:
            assert find("1.0..2.0", "--package", "demo", "--index-url", index.url, *LOSS, status=status)["reused"] == 0


def test_a_requeued_job_resumes_with_its_seed(toy, desk):
    culprit = interrupt(toy, desk, {"SLURM_JOB_ID": "7", "SLURMD_NODENAME": "one", "TRAINBISECT_SEED": "first"})
    requeued = {"SLURM_JOB_ID": "7", "SLURMD_NODENAME": "two", "SLURM_RESTART_COUNT": "1"}
    answer = find(*toy.range, *LOSS, variables=requeued)
    assert (only_change(answer)["revision"], answer["reused"]) == (culprit, 2)
    records = [json.loads(line)["record"] for line in journal_text().splitlines() if '"state"' in line]
    assert {record["state"]["seed"] for record in records} == {"first"}


def test_a_search_that_cannot_be_resumed_says_which_variable_stopped_it(toy, desk):
    interrupt(toy, desk, {"SOME_SETTING": "never-in-clear"})
    assert "never-in-clear" not in journal_text()
    answer = find(*toy.range, *LOSS, variables={"UNRELATED": "1", "TRAINBISECT_MACHINE": "other"})
    assert answer["reused"] == 0
    (note,) = (note for note in answer["notes"] if "not resumed" in note)
    assert "SOME_SETTING, UNRELATED" in note
    assert "TRAINBISECT_MACHINE" in note
