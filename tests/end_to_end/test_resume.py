import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.command_line import PROGRAM, find, is_running, only_change, trainbisect, wait_until
from tests.toys import LOSS, SCRIPT

# Its fifth run waits, with a child that has left its process group.
STALLS = """
import os, subprocess, time, toy
open('runs', 'a').write('.')
if os.path.getsize('runs') == 5:
    child = subprocess.Popen(['sleep', '1000'], start_new_session=True)
    open('draft', 'w').write(f'{os.getpid()} {child.pid}')
    os.rename('draft', 'pids')
    time.sleep(1000)
print('loss =', toy.VALUE)
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow), signal.SIGKILL])
@pytest.mark.usefixtures("writable")
def test_a_stopped_search_leaves_no_process_and_loses_only_the_run_in_flight(toy, desk, stop, monkeypatch):
    monkeypatch.setenv("TRAINBISECT_SEED", "1")
    culprit = toy.step(before=40, after=23)
    (desk / "bench.py").write_text(STALLS)
    search = subprocess.Popen(
        [*PROGRAM, "find", *toy.range, *LOSS],
        stderr=subprocess.PIPE,
        text=True,
    )
    wait_until((desk / "pids").exists)
    search.send_signal(stop)
    assert "Traceback" not in search.communicate()[1]
    assert search.returncode == (-stop if stop is signal.SIGKILL else 130)
    wait_until(lambda: not any(is_running(int(pid)) for pid in (desk / "pids").read_text().split()))

    (journal,) = Path(os.environ["TRAINBISECT_JOURNAL"]).glob("*.jsonl")
    with journal.open("a") as file:
        file.write('{"schema": 1, "torn')
    answer = find(*toy.range, *LOSS)
    assert (only_change(answer)["revision"], answer["reused"]) == (culprit, 3)  # the third run was only traced
    unbroken = find(*toy.range, "--fresh", *LOSS)
    assert answer["measurements"] + answer["reused"] == unbroken["measurements"]


def test_output_flags_and_files_that_the_script_writes_do_not_matter(toy, desk):
    toy.step(before=2, after=2)
    (desk / "bench.py").write_text(SCRIPT + "import sys, time\nopen(sys.argv[1], 'w').write(str(time.time()))")
    trainbisect("find", *toy.range, *LOSS, "result.txt")
    (desk / "unrelated.txt").touch()
    answer = find(*toy.range, "--markdown", "report.md", *LOSS, "result.txt", variables={"TERM": "other"})
    assert answer["reused"] > 0
    assert answer["measurements"] > 0  # a finished search's confirmation is made again


@pytest.mark.parametrize("edited", ["bench.py", "helper.py", "settings.txt"])
def test_an_edit_to_anything_that_the_script_reads_ends_the_reuse(toy, desk, edited):
    toy.step(before=1, after=1)
    (desk / "bench.py").write_text("import helper\nopen('settings.txt').read()\n" + SCRIPT)
    (desk / "helper.py").touch()
    (desk / "settings.txt").touch()
    find(*toy.range, *LOSS)
    with (desk / edited).open("a") as file:
        file.write("# edited\n")
    assert find(*toy.range, *LOSS)["reused"] == 0


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "TRAINBISECT_MACHINE"])
def test_another_setting_or_machine_ends_the_reuse(toy, variable):
    toy.step(before=1, after=1)
    find(*toy.range, *LOSS)
    assert find(*toy.range, *LOSS, variables={variable: "7"})["reused"] == 0


def test_a_failure_that_the_user_has_mended_is_not_remembered(toy, desk):
    toy.step(before=1, after=1)
    (desk / "bench.py").write_text("import os\nos.listdir('data')\n" + SCRIPT)
    assert trainbisect("find", *toy.range, *LOSS).returncode == 2
    (desk / "data").mkdir()
    assert find(*toy.range, *LOSS)["verdict"] == "found"
