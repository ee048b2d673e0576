"""Writes the fixtures in released_1ebce67/, with that commit's code from this checkout's history:

python -m tests.compatibility.record_1ebce67
"""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from tests.command_line import FEW_RUNS, trainbisect, wait_until
from tests.compatibility.fixtures import LATER_COMMIT, LATER_FIXTURES, program_of
from tests.indexes import serve_index, wheel
from tests.repos import write_files
from tests.toys import Toy

PROJECT = """\
format = 1

[benchmarks.fit]
command = ["python", "fit.py", "{rank}"]
params = { rank = [8, 64] }
version = "2"
description = "Fits nothing."

[benchmarks.fit.metrics]
loss = { better = "lower", tolerance = "2%", unit = "nats", noisy = false }
"""
EXPECTED = """\
schema = 1

[[expected]]
commit = "2.1"
reason = "The loss now covers every row."
link = "https://example.org/pull/12"
benchmark = "fit.*"
kind = "regression"
"""
# It prints a setting, a unit, a second name (`loss`) and a number with two readings. The import is slow enough for
# warm runs.
TRAIN = """\
import heavy, toy
print('batch_size = 8')
print(f'final loss: {toy.VALUE:.3f} | latency: 12.5 ms')
print('rows = 1,5')
"""
STALLS = """\
import os, time, toy
with open(os.environ['TRAINBISECT_JOURNAL'] + '/runs', 'a') as runs:
    runs.write('.')
    count = runs.tell()
time.sleep(1000 * (count == 5))
print('loss =', toy.VALUE)
"""
SUITE = {
    "asv.conf.json": json.dumps({"version": 1, "project": "toy", "repo": ".", "environment_type": "virtualenv"}),
    "benchmarks/__init__.py": "",
    "benchmarks/work.py": "import time, toy\ndef time_work():\n    time.sleep(0.01 * toy.VALUE)\n"
    "time_work.repeat, time_work.number, time_work.warmup_time = 3, 1, 0\n",
}
WHEELS = [
    wheel("heavy", "1.0", {"heavy.py": "import time\ntime.sleep(0.5)\n"}, uploaded="2023-01-01"),
    wheel("demo", "2.0", {"toy.py": "VALUE = 1.0"}, uploaded="2023-03-01"),
    wheel("demo", "2.1", {"toy.py": "VALUE = 3.0"}, uploaded="2023-04-01"),
]
REPO = ("--repo", "../toy")


def call(program, *arguments, **options):
    done = trainbisect(*arguments, program=program, **options)
    assert done.returncode in (0, 1, 3), done.stderr
    return done.stdout


def keep_journal(journals, name):
    (path,) = journals.glob("*.jsonl")
    shutil.move(path, LATER_FIXTURES / f"{name}.jsonl")


def interrupt(program, journals):
    command = [*program, "find", "start..main", *REPO, "--cold", "--metric", "loss", "--", "python", "stalls.py"]
    with subprocess.Popen(command, env=os.environ | {"TRAINBISECT_ALLOW_WRITE": str(journals)}) as search:
        wait_until(lambda: (journals / "runs").exists() and (journals / "runs").stat().st_size == 5)
        search.send_signal(signal.SIGINT)
    shutil.move(next(journals.glob("*.unfinished")), LATER_FIXTURES / "interrupted.unfinished")


def record(folder):
    program, journals = program_of(LATER_COMMIT, folder / "program"), folder / "journal"
    run = partial(call, program)
    os.environ.update(TRAINBISECT_JOURNAL=str(journals), TRAINBISECT_CACHE=str(folder / "cache"))
    toy = Toy(folder / "toy")
    toy.commit("Add a suite", SUITE)
    toy.tag("start")
    toy.step(before=3, after=3)
    files = {"train.py": TRAIN, "stalls.py": STALLS, "fit.py": "import toy\nprint('loss =', toy.VALUE)\n"}
    os.chdir(write_files(folder / "desk", {**files, "trainbisect.toml": PROJECT, "results/expected.toml": EXPECTED}))

    with serve_index(*WHEELS) as index:
        served = partial(run, variables={"UV_DEFAULT_INDEX": index.url})
        train = ("--with", "heavy", "--metric", "loss", "--", "python", "train.py")
        served("find", "start..main", *REPO, *FEW_RUNS, "--no-explain", "--hunks", "--results", "results", *train)
        keep_journal(journals, "script")
        served("run", "2.0", "2.1", "--package", "demo", "--bench", "fit", "--param", "rank=8", "--find", *FEW_RUNS)
    run("run", "start", "main", *REPO, "--bench", "fit")
    run("compare", "start", "main", *REPO, "--bench", "fit", "--find", *FEW_RUNS)
    for path in journals.glob("*.jsonl"):
        path.unlink()
    run("compare", "start", "main", *REPO, "--asv", "time_work", "--max-measurements", 2)
    keep_journal(journals, "samples")
    for path in journals.glob("*.unfinished"):
        path.unlink()
    interrupt(program, journals)
    keep_journal(journals, "interrupted")

    run("publish")
    listed = json.loads(run("list", "--json"))
    shown = {entry["id"]: json.loads(run("show", entry["id"], "--json")) for entry in listed}
    site = json.loads(Path("site/data/results.json").read_text())
    for name, data in {"list.json": listed, "shown.json": shown, "site.json": site}.items():
        (LATER_FIXTURES / name).write_text(json.dumps(data, ensure_ascii=False) + "\n")
    shutil.copytree(journals / "searches", LATER_FIXTURES / "saved")
    shutil.copytree("results", LATER_FIXTURES / "results", ignore=shutil.ignore_patterns("*.lock"))
    shutil.copy("trainbisect.toml", LATER_FIXTURES)


if __name__ == "__main__":
    shutil.rmtree(LATER_FIXTURES, ignore_errors=True)
    LATER_FIXTURES.mkdir()
    # A background job ignores SIGINT, and would pass that on to the search that is interrupted.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # A `.unfinished` file names every variable, so only those that an install needs are left.
    names = ("PATH", "HOME", "UV_DEFAULT_INDEX", "PIP_INDEX_URL")
    needed = {name: value for name, value in os.environ.items() if name in names}
    os.environ.clear()
    os.environ.update(needed, TRAINBISECT_MACHINE="example")
    with tempfile.TemporaryDirectory() as name:
        record(Path(name))
