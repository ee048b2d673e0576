import json
import os
import signal
import subprocess

import pytest

from tests.command_line import PROGRAM, find, only_change, wait_until
from tests.end_to_end.test_hunks import INIT, module
from tests.toys import LOSS
from trainbisect.report.compare.wording import headline
from trainbisect.values.records.comparison import ComparisonRecord

pytestmark = pytest.mark.usefixtures("writable")

STALLS = """
import os, time, toy
open('runs', 'a').write('.')
if ({when}) and not os.path.exists('stalled'):
    os.mkdir('stalled')
    time.sleep(1000)
print('loss =', toy.VALUE)
"""


def interrupted(desk, when, *arguments, stop=signal.SIGINT, workload=LOSS):
    """As a terminal does it, the signal goes to the tool's helpers too."""
    (desk / "bench.py").write_text(STALLS.format(when=when))
    command = [*PROGRAM, *map(str, arguments), "--json", "--markdown", "report.md", *workload]
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    wait_until((desk / "stalled").exists)
    os.killpg(process.pid, stop)
    stdout, stderr = process.communicate()
    assert process.returncode == 130, stderr
    assert "interrupted" in (desk / "report.md").read_text()
    answer = json.loads(stdout)
    assert answer["interrupted"]
    return answer, stderr


def at_run(number):
    return f"os.path.getsize('runs') == {number}"


def test_a_timeout_during_hunks_still_gives_the_culprit_in_every_form(toy, desk):
    parent, culprit = (toy.commit("Rework", {INIT: module(f"A = {n}", f"VALUE = {n}.5")}) for n in (1, 2))
    search = ("find", f"{parent}..main", "--repo", toy, "--hunks", "--html", "report.html")
    answer, stderr = interrupted(desk, "toy.A + 0.5 != toy.VALUE", *search, stop=signal.SIGTERM)
    change = only_change(answer)
    assert (answer["verdict"], change["revision"], change["patch"]) == ("found", culprit, None)
    assert any("+VALUE = 2.5" in hunk["diff"] for hunk in change["unproved_hunks"])
    assert stderr.index(f"culprit for loss 1.5 → 2.5: {culprit[:9]}") < stderr.index("hunks in")
    assert "Unproved" in (desk / "report.html").read_text()
    resumed = find(*search[1:], *LOSS)
    assert (len(only_change(resumed)["hunks"]), resumed["reused"]) == (1, answer["measurements"])


def test_an_interrupt_while_it_looks_back_past_an_improvement_still_reports_that(toy, desk):
    toy.step(5, before=0, after=8)
    improvement = toy.step(4, before=0, after=0)
    answer, _ = interrupted(desk, "toy.VALUE < 4", "find", "..main", "--repo", toy, "--confidence", 0.8)
    assert only_change(answer)["revision"] == improvement


def test_an_interrupt_after_an_improvement_is_proved_ends_the_look_back(toy, desk):
    *_, improvement = (toy.commit("Rework", {INIT: module(f"A = {n}", f"VALUE = {n}.5")}) for n in (2, 1))
    search = ("find", "..main", "--repo", toy, "--hunks", "--confidence", 0.8)
    answer, stderr = interrupted(desk, "toy.A + 0.5 != toy.VALUE", *search)
    assert (only_change(answer)["revision"], stderr.count("looking back")) == (improvement, 1)


def test_an_interrupted_search_names_its_suspects_and_blames_none(toy, desk):
    culprit = toy.step(before=40, after=23)
    answer, _ = interrupted(desk, at_run(7), "find", *toy.range, "--results", "results")
    change = only_change(answer)
    assert (answer["verdict"], change["revision"]) == ("inconclusive", None)
    assert culprit in change["suspects"]
    assert len(change["suspects"]) <= 16
    assert change["likeliest"] in change["suspects"]
    assert f"Likeliest: `{change['likeliest'][:9]}`" in (desk / "report.md").read_text()
    assert answer["metrics"][0]["reason"] == "it was interrupted"
    assert not list(desk.glob("results/**/*.search"))


def test_an_interrupt_at_the_ends_is_not_called_no_change(toy, desk):
    toy.step(before=1, after=1)
    answer, _ = interrupted(desk, at_run(2), "find", *toy.range, "--html", "report.html")
    assert (answer["verdict"], answer["measurements"]) == ("inconclusive", 1)


@pytest.mark.parametrize(("when", "verdict"), [(at_run(5), "inconclusive"), ("toy.VALUE == 1.01", "regression")])
def test_an_interrupted_gate_reports_what_it_knew(toy, desk, when, verdict):
    toy.value(1.01)
    toy.value(2.5)
    answer, _ = interrupted(desk, when, "compare", toy.start, "main", "--repo", toy, "--find")
    assert answer["verdict"] == verdict
    assert (answer["metrics"][0]["before"], answer["metrics"][0]["after"]) == (1, 2.5)


def test_a_gate_that_was_interrupted_with_no_metric_open_says_so():
    record = ComparisonRecord("repo", "mlm", None, None, (), 0.99, 0, 0.0, None, (), "", interrupted=True)
    assert headline(record) == "Inconclusive: it was interrupted"


def test_an_interrupted_explanation_says_what_it_has_not_seen(toy, desk):
    toy.value(2.5)
    answer, _ = interrupted(desk, at_run(3), "explain", toy.start, "main", "--repo", toy, workload=LOSS[2:])
    assert "time and memory" in answer["not_watched"]
