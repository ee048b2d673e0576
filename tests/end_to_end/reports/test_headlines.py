"""What a report says first: units, directions, errors, and what was not read."""

import json
from dataclasses import replace

import pytest

from tests.command_line import FEW_RUNS, find, only_change, trainbisect
from tests.in_process import commits
from trainbisect.report.compare.wording import headline
from trainbisect.values.change import Outcome
from trainbisect.values.metric import metric_from_name
from trainbisect.values.records.comparison import Comparison, ComparisonRecord

BENCH = ("--", "python", "bench.py")


def gate(toy, desk, line, *options):
    toy.value(2.0)
    (desk / "bench.py").write_text(f"import toy, time\ntime.sleep(0.02)\nprint(f{line!r})\n")
    return trainbisect("compare", toy.start, "main", "--repo", toy.path, *FEW_RUNS, *options, *BENCH)


@pytest.mark.parametrize(("line", "word"), [("<< {toy.VALUE} >>", "read"), ("wobble = {toy.VALUE}", "judged")])
def test_a_gate_that_used_no_printed_number_says_so_and_still_passes(toy, desk, line, word):
    done = gate(toy, desk, line, "--min-effect", "90%")
    assert done.returncode == 0
    assert done.stdout.split("\n")[1] == f"No regression, but none of the script's printed numbers was {word}"


def test_a_gate_keeps_the_unit_and_says_how_it_decided_the_direction(toy, desk):
    done = gate(toy, desk, "lookup: {toy.VALUE * 100:.2f} ms", "--metric", "lookup", "--markdown", "gate.md")
    assert done.stdout.split("\n")[1] == "Regression: lookup is slower"
    for report in (done.stdout, (desk / "gate.md").read_text()):
        assert "100 ms" in report
        assert "lookup: lower is better " in report


def test_a_value_with_two_digits_is_not_exact(toy, desk):
    done = gate(toy, desk, "loss = {0.25 + toy.VALUE / 1000:.2f}", "--metric", "loss", "--json")
    answer = json.loads(done.stdout)
    assert answer["metrics"][0]["interval"] == pytest.approx([-0.04, 0.04])
    assert "too few digits to show a change of less than 4% in loss" in " ".join(answer["notes"])
    answer = find(*toy.range, *FEW_RUNS, "--metric", "loss", *BENCH, status=1)
    assert answer["metrics"][0]["ruled_out"] == pytest.approx(0.04)


def test_a_search_keeps_the_unit(toy, desk):
    toy.step(before=1, after=1)
    (desk / "bench.py").write_text("import toy\nprint(f'hits: {toy.VALUE * 10:.3f}%')\n")
    done = trainbisect("find", *toy.range, *FEW_RUNS, "--metric", "hits", "--lower-is-better", *BENCH)
    assert "Regression: hits 10% → 25% (+150%)" in done.stdout
    assert "lower is better (--lower-is-better says so)" in done.stdout


def test_a_crash_is_headed_by_its_error_and_an_exit_by_its_last_lines(toy, desk):
    toy.code("print('usage: fit')\nprint('error: <b>no such key')\nraise SystemExit(2)")
    reports = ("--hunks", "--markdown", "found.md", "--html", "found.html")
    done = trainbisect("find", *toy.range, *FEW_RUNS, *reports, *BENCH)
    assert done.stdout.split("\n")[1] == "Regression: the run fails (exit status 2)"
    assert "makes the run work again" in done.stdout
    for report in (done.stdout, (desk / "found.md").read_text()):
        assert "error: <b>no such key" in report
    assert "error: &lt;b&gt;no such key" in (desk / "found.html").read_text()
    assert only_change(find(*toy.range, *FEW_RUNS, *BENCH))["output"] == ["usage: fit", "error: <b>no such key"]


@pytest.mark.parametrize(
    ("name", "found", "caveat"),
    [
        ("samples_per_second", {}, ""),
        ("samples_per_second", {"is_proved_worse": True}, ", but samples_per_second is 4.1% slower"),
        ("train_runtime", {"ruled_out": 0.25}, ", but for train_runtime only 25% was ruled out"),
    ],
)
def test_a_pass_says_what_it_let_through(name, found, caveat):
    metric = replace(metric_from_name(name), tolerance=0.1)
    comparison = Comparison(metric, 100.0, 95.9, -0.041, (-0.05, -0.03), Outcome.SAME, 12, **found)
    record = ComparisonRecord("repo", "mlm", *commits(1), (comparison,), 0.99, 12, 0.0, None, (), "")
    assert headline(record) == f"No regression{caveat}"
