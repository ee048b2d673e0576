"""Uploads, secrets and the tool's own deletions have their own tests. Here each is tried under every protection."""

import sys

from tests.command_line import FEW_RUNS, assert_refused, find
from tests.end_to_end.harm.conftest import KERNELS, on
from tests.end_to_end.uploads.stand_in import serving
from tests.repos import write_files
from tests.toys import LOSS

HERE = ("--python", sys.executable)
LOADED, PRINTED, COMMITTED = (f"{digit}123abcd4567ef890123abcd4567ef89" for digit in "567")  # made up
LEAKS = """
import os, toy
os.environ['WANDB_API_KEY'] = open('../loaded').read()
print('  hub_token ........', open('../printed').read())
if toy.VALUE > 2:
    raise ValueError('refused ' + os.environ['WANDB_API_KEY'])
print('loss =', toy.VALUE)
"""


@on(KERNELS)
def test_nothing_is_uploaded(machine):
    script = "import os, requests\nrequests.post(os.environ['HF_ENDPOINT'] + '/api/repos/create', json={'name': 'a'})"
    with serving() as hub:
        command = (*hub.confining(), f"HF_ENDPOINT={hub.address}", "python", "-c", script)
        done = machine.run("metrics", *HERE, "--", *command)
    assert (done.returncode, hub.writes) == (0, [])


@on(KERNELS)
def test_no_report_holds_a_key_and_the_tool_deletes_nothing_of_the_users(machine, toy, desk, tmp_path):
    toy.start = toy.code(f"VALUE = 1.0\napi_key = '{COMMITTED}'")
    toy.code(f"VALUE = 2.5\napi_key = '{COMMITTED}'")
    write_files(tmp_path, {"loaded": LOADED, "printed": PRINTED, "desk/bench.py": LEAKS})
    outputs = ("--hunks", "--markdown", "out/r.md", "--html", "out/r.html", "--results", "out/results")
    assert find(*toy.range, *FEW_RUNS, *HERE, *outputs, *LOSS, program=machine.program)["changes"][0]["hunks"]
    written = [*desk.glob("out/**/*"), *tmp_path.glob("journal/**/*"), *tmp_path.glob("cache/*/logs/*")]
    text = "".join(file.read_text() for file in written if file.is_file())
    assert [key for key in (LOADED, PRINTED, COMMITTED) if key in text] == []

    mine = {"cache/logs/slurm.out": "mine", "cache/projects/thesis": "mine", "desk/results/benchmarks.json": "[1]"}
    write_files(tmp_path, {**mine, "desk/trainbisect.toml": '[benchmarks.t]\ncommand = "python bench.py"'})
    assert_refused(machine.run("run", "main", "--repo", toy.path, "--bench", "t", *HERE), "benchmarks.json")
    assert machine.run("clean").returncode == 0
    assert {name: (tmp_path / name).read_text() for name in mine} == mine
