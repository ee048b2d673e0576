"""Time and memory of workloads that have no model."""

import json
import sys

import pytest

from tests.command_line import find, only_change, trainbisect

INIT = "toy/__init__.py"
CODE = """\
import time

def load(rows):
    time.sleep(0.05)
    return [decode(row) for row in range(rows)]

# What follows is far enough from
# the function above, and from the
# one below, for an edit to either
# of them to be a hunk of its own.

def decode(row):
    time.sleep(0.01)

def keep():
    return len(b"x")
"""
SCRIPT = "import time, toy\nstart = time.time()\ntoy.load(5)\ntoy.keep()\nprint('seconds =', time.time() - start)\n"
IDLE = "import time, toy\ntime.sleep(0.6)\n"
MORE_ROWS = {"range(rows)": "range(rows * 10)"}


def edited(toy, desk, edits, script=SCRIPT):
    (desk / "bench.py").write_text(script)
    code = CODE
    toy.commit("Load rows", {INIT: code})
    for old, new in edits.items():
        assert old in code
        code = code.replace(old, new)
    toy.commit("Rework", {INIT: code, "notes": "x"})


def explain(toy, *options, command=("python", "bench.py")):
    done = trainbisect("explain", "HEAD~1", "HEAD", "--repo", toy, *options, "--", *command)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if "--json" in options else done.stdout


def test_the_slow_function_is_named_with_the_hunk_of_its_caller_and_drawn(toy, desk, page):
    edited(toy, desk, MORE_ROWS)
    (hotspot,) = explain(toy, "--json", "--html", "why.html", "--markdown", "why.md")["hotspots"]
    assert [hotspot[key] for key in ("function", "path", "line", "per")] == ["decode", INIT, 13, "run"]
    assert hotspot["good_ms"] < hotspot["bad_ms"] / 3
    assert (hotspot["hunk_function"], hotspot["hunk"]["line"]) == ("load", 5)
    assert "its caller load was edited at toy/\\_\\_init\\_\\_.py:5" in (desk / "why.md").read_text()
    page.goto((desk / "why.html").as_uri())
    caller, box = (page.locator(f".flame .slower[title^='{name}:']").bounding_box() for name in ("load", "decode"))
    assert caller["y"] < box["y"]
    assert caller["width"] / 2 < box["width"] <= caller["width"]


def test_the_line_that_allocates_is_named_with_its_bytes(toy, desk):
    edited(toy, desk, {'b"x"': 'b"x" * 2**27'})
    answer = explain(toy, "--json")
    (allocation,) = answer["allocations"]
    assert [allocation[key] for key in ("function", "line", "device")] == ["keep", 16, "host"]
    assert allocation["bad_bytes"] - allocation["good_bytes"] == pytest.approx(2**27, rel=0.01)
    assert [each["aspect"] for each in answer["differences"]] == ["memory"]


def test_where_the_memory_profiler_cannot_be_had_the_peak_is_still_told(toy, desk, tmp_path, monkeypatch):
    edited(toy, desk, {'b"x"': 'b"x" * 2**27'})
    monkeypatch.setenv("TRAINBISECT_CACHE", str(tmp_path / "cache"))
    (tmp_path / "index").mkdir()
    text = explain(toy, "--python", sys.executable, "--index-url", (tmp_path / "index").as_uri())
    assert "Peak memory on the host went from" in text
    assert "the lines that allocate on the host (memray cannot be installed)" in text


def test_work_in_a_forked_worker_of_a_shell_s_child_is_named_and_not_the_wait_for_it(toy, desk):
    script = (
        "import multiprocessing, toy\nwith multiprocessing.get_context('fork').Pool(1) as p: p.map(toy.load, [9, 1])\n"
    )
    edited(toy, desk, MORE_ROWS, script)
    answer = explain(toy, "--json", command=("sh", "-c", "true && python bench.py; true"))
    assert [each["function"] for each in answer["hotspots"]] == ["decode"]


@pytest.mark.parametrize(
    "wait",
    [
        "thread = threading.Thread(target=time.sleep, args=[toy.PAUSE]); thread.start(); thread.join()",
        "subprocess.run(['sleep', str(toy.PAUSE)])",
    ],
)
def test_a_wait_for_work_that_cannot_be_seen_is_named(toy, desk, wait):
    script = f"import subprocess, threading, time, toy\n{wait}\n"
    (desk / "bench.py").write_text(script)
    toy.code("PAUSE = 0.05")
    toy.code("PAUSE = 0.6")
    assert [(each["path"], each["line"]) for each in explain(toy, "--json")["hotspots"]] == [("bench.py", 2)]


def test_a_thread_that_slows_nothing_is_no_hotspot(toy, desk):
    monitor = "import threading\nthreading.Thread(target=load, args=[999], daemon=True).start()\ndef keep"
    edited(toy, desk, {"def keep": monitor, "time.sleep(0.01)": "time.sleep(0.01)\n    time.sleep(0.01)"}, IDLE)
    assert explain(toy, "--json")["hotspots"] == []


def test_a_library_s_import_counts_when_it_is_new_and_not_when_it_has_only_moved(toy, desk, tmp_path, monkeypatch):
    (libraries := tmp_path / "site-packages").mkdir()
    for name in ("moved", "added"):
        (libraries / f"{name}.py").write_text("import time\ntime.sleep(0.4)\n")
    monkeypatch.setenv("PYTHONPATH", str(libraries))
    edited(toy, desk, {"import time": "import time, moved, added"}, SCRIPT + "import moved\n")
    (hotspot,) = explain(toy, "--json")["hotspots"]
    assert (hotspot["function"], hotspot["path"], hotspot["line"]) == ("import added", INIT, 1)


def test_where_nothing_differs_it_says_what_was_not_watched(toy, desk):
    edited(toy, desk, {"def decode": "def read", "[decode": "[read"})
    assert "No difference was seen. Not watched: values (the workload called no PyTorch model)" in explain(toy)


def test_a_search_of_a_script_s_time_says_why_and_narrows_from_there(toy, desk, page):
    edited(toy, desk, MORE_ROWS | {'b"x"': 'b"y"'})
    arguments = ("HEAD~1..HEAD", "--repo", toy, "--hunks", "--html", "search.html", "--metric", "seconds")
    change = only_change(find(*arguments, "--", "python", "bench.py", explained=True))
    (hotspot,) = change["explanation"]["hotspots"]
    assert change["hunks"] == [hotspot["hunk"]]
    page.goto((desk / "search.html").as_uri())
    assert page.locator(".flame .slower[title^='decode:']").is_visible()
    shown = trainbisect("show", json.loads(trainbisect("list", "--json").stdout)[0]["id"]).stdout
    assert f"  why          Slower in decode ({INIT}:13): " in shown
