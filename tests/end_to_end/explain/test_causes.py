"""What a search says of its culprit, for each kind of change. These need no torch."""

import json

import pytest

from tests.command_line import FEW_RUNS, TIME_TO_EXPLAIN, find, only_change, trainbisect
from tests.toys import LOSS

PADDING = "".join(f"def unused_{number}(): pass\n" for number in range(60))


def search(toy, *options, status=0):
    done = trainbisect("find", "HEAD~1..HEAD", "--repo", toy, *FEW_RUNS, *options)
    assert done.returncode == status, done.stderr
    return done


def test_a_crash_is_told_by_its_line_and_by_the_part_of_the_hunk_around_it(toy, desk):
    checks = f"{PADDING}def check(rows):\n    return rows['label']\n{PADDING}"
    toy.commit("Check rows", {"toy/checks.py": checks, "toy/__init__.py": "from toy.checks import check\ncheck({})\n"})
    report = search(toy, *TIME_TO_EXPLAIN, *LOSS).stdout
    why, _, beside = report[report.index("  why") : report.index("  range")].partition("  beside it")
    assert "A new error in check (toy/checks.py:62), at “return rows['label']”: KeyError: 'label'" in why
    assert "+    return rows['label']" in beside
    assert "unused_20" not in beside


@pytest.mark.parametrize(
    ("warn", "text", "line"),
    [
        ("logging.getLogger('toy').warning('only %d of 4 workers is fed', 1)", "only 1 of 4 workers is fed", 5),
        ("warnings.warn('one worker is fed')", "UserWarning: one worker is fed", 5),
        ("print('WARNING: one worker is fed')", "WARNING: one worker is fed", None),
    ],
)
def test_a_warning_that_only_the_bad_side_prints_is_shown_and_no_other(toy, desk, warn, text, line):
    start = "import logging, warnings\nlogging.warning('took %d ms', {})\nVALUE = {}\n".format
    toy.code(start(3, 1))
    toy.code(f"{start(4, 2)}warnings.warn('this will go', FutureWarning)\n{warn}")
    change = only_change(find("HEAD~1..HEAD", "--repo", toy, *FEW_RUNS, *LOSS, explained=True))
    (incident,) = change["explanation"]["incidents"]
    assert (incident["kind"], incident["text"], incident["line"]) == ("warning", text, line)


def test_a_change_in_memory_gets_its_line_first_and_no_profile_of_time(toy, desk):
    toy.code("VALUE = 1\ndef keep():\n    return b'x' * 2**26\nKEPT = keep()")
    done = search(toy, *TIME_TO_EXPLAIN, "--metric", "peak_memory_bytes", *LOSS[2:])
    progress = done.stderr.partition("culprit for")[2].splitlines()[1:4]
    assert [line.split()[:3] for line in progress[:2]] == [["profiling", "the", "memory"]] * 2
    assert progress[2].startswith("  More memory in keep (toy/__init__.py:3): 0 → 64 MiB")
    assert "profiling the time" not in done.stderr


def test_metrics_that_nobody_named_and_that_stayed_the_same_are_left_out(toy, desk):
    (desk / "bench.py").write_text("import toy\nprint('loss =', toy.VALUE, 'accuracy = 0.5')\n")
    toy.value(2)
    assert "accuracy" not in search(toy, "--no-explain", *LOSS[2:]).stdout
    assert "No change in accuracy" in search(toy, "--no-explain", "--metric", "accuracy", *LOSS).stdout


def test_an_explanation_that_hangs_is_ended_and_costs_no_verdict(toy, desk):
    (desk / "bench.py").write_text(
        "import sys, time, toy\nprint('seconds =', toy.VALUE)\n"
        "if 'trainbisect_probe.profile.timing' in sys.modules:\n    __import__('ctypes').PyDLL(None).sleep(9999)\n"
    )
    culprit = toy.value(9)
    options = ("--json", "--explain-seconds", 1, "--metric", "seconds", *LOSS[2:])
    change = only_change(json.loads(search(toy, *options).stdout))
    assert change["revision"] == culprit
    assert change["explanation"]["not_watched"][0] == "time (its 1 s were up; --explain-seconds gives it more)"


def test_a_failure_that_only_the_watching_causes_is_not_told_as_the_revision_s(toy, desk):
    toy.code("import sys\nVALUE = 1\nassert 'trainbisect_probe.behaviour.watcher' not in sys.modules, 'watched'")
    done = trainbisect("explain", "HEAD~1", "HEAD", "--repo", toy, "--json", "--no-profile", *LOSS[2:])
    answer = json.loads(done.stdout)
    assert (answer["differences"], answer["incidents"]) == ([], [])
    assert answer["not_watched"][0].endswith("failed only while it was watched: AssertionError: watched)")
