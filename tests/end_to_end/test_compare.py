import json

import pytest

from tests.command_line import assert_refused, trainbisect
from tests.indexes import serve_index, wheel
from tests.toys import LOSS

pytestmark = pytest.mark.usefixtures("writable")

SCRIPT = ("--", "python", "bench.py")
# Seeded by the number of the run, so it is noisy and yet the same every time. The machine slows by 3% a run.
DRIFTING = """
import os, random, toy
open('runs', 'a').write('.')
run = os.path.getsize('runs')
print('samples_per_second =', 100 * toy.VALUE * 0.97**run * random.Random(run).gauss(1, 0.02))
"""
SPEED = ("--metric", "samples_per_second", *SCRIPT)


def compare(toy, *arguments, status, base=None):
    done = trainbisect("compare", base or toy.start, "main", "--repo", toy.path, "--json", *arguments)
    assert done.returncode == status, done.stderr + done.stdout
    answer = json.loads(done.stdout)
    return answer, {each["metric"]: each for each in answer["metrics"]}


def requiring(toy, requirement):
    project = f'[project]\nname = "toy"\nversion = "1"\ndependencies = ["{requirement}"]\n'
    return toy.commit(f"Require {requirement}", {"pyproject.toml": project})


@pytest.mark.parametrize(
    ("value", "status", "outcome"),
    [
        (1.05, 1, "worse"),
        (1.011, 0, "same"),
        (0.55, 0, "better"),
        ("float('nan')", 1, "broken"),
        ("1 / 0", 1, "broken"),
    ],
)
def test_a_loss_fails_the_gate_only_when_it_is_worse_or_broken(toy, value, status, outcome):
    toy.value(value)
    answer, metrics = compare(toy, *LOSS, status=status)
    assert metrics["loss"]["outcome"] == outcome
    assert answer["verdict"] == ("regression" if status else "no-regression")


@pytest.mark.parametrize(("value", "status", "outcome"), [(0.6, 1, "worse"), (1.0, 0, "same"), (1.7, 0, "better")])
def test_throughput_is_judged_through_noise_and_drift(toy, desk, value, status, outcome):
    (desk / "bench.py").write_text(DRIFTING)
    toy.value(value)
    speed = compare(toy, *SPEED, status=status)[1]["samples_per_second"]
    assert speed["outcome"] == outcome
    assert speed["interval"][0] < value - 1 < speed["interval"][1]


def test_too_few_runs_are_inconclusive_and_never_a_pass(toy, desk):
    (desk / "bench.py").write_text(DRIFTING)
    toy.value(0.6)
    assert compare(toy, "--max-measurements", 4, *SPEED, status=3)[0]["measurements"] == 4


def test_a_second_comparison_takes_nothing_from_the_journal(toy, desk):
    (desk / "bench.py").write_text(DRIFTING)
    toy.value(0.6)
    counts = [compare(toy, *SPEED, status=1)[0]["measurements"] for _ in range(2)]
    assert (desk / "runs").stat().st_size == sum(counts)


def test_a_head_that_mends_a_crash_passes(toy):
    broken = toy.value("1 / 0")
    toy.value(1.0)
    assert compare(toy, *LOSS, status=0, base=broken)[1]["loss"]["outcome"] == "fixed"


def test_min_effect_replaces_the_tolerance(toy):
    toy.value(1.0511)
    assert compare(toy, "--min-effect", "8%", *LOSS, status=0)[1]["loss"]["tolerance"] == 0.08


def test_without_a_name_every_metric_with_a_direction_is_judged(toy, desk):
    (desk / "bench.py").write_text("import toy\nprint({'accuracy': 0.9137 / toy.VALUE, 'widgets': toy.VALUE})\n")
    toy.value(2.5)
    metrics = compare(toy, *SCRIPT, status=1)[1]
    tolerances = {name: metrics[name]["tolerance"] for name in ("accuracy", "widgets", "wall_seconds")}
    assert tolerances == {"accuracy": 0.02, "widgets": None, "wall_seconds": 0.25}
    assert metrics["accuracy"]["regression"]
    assert not metrics["widgets"]["regression"]


def test_a_change_of_unknown_direction_is_inconclusive_until_the_direction_is_given(toy, desk):
    (desk / "bench.py").write_text("import toy\nprint('widgets =', toy.VALUE)\n")
    toy.value(2.5)
    done = trainbisect("compare", toy.start, "main", "--repo", toy.path, "--metric", "widgets", *SCRIPT)
    assert done.returncode == 3
    assert "--higher-is-better" in done.stdout
    compare(toy, "--metric", "widgets", "--higher-is-better", *SCRIPT, status=0)
    compare(toy, "--metric", "widgets", "--lower-is-better", *SCRIPT, status=1)


def test_find_goes_on_to_the_culprit_and_the_status_stays_a_regression(toy, desk):
    culprit = toy.step()
    answer, _ = compare(toy, "--find", "--markdown", "report.md", *LOSS, status=1)
    assert [change["revision"] for change in answer["find"]["changes"]] == [culprit]
    report = (desk / "report.md").read_text()
    assert "| loss | 1 | 2.5 | +150.0% | +140.0% to +160.0% | 2% | **worse** |" in report
    assert culprit[:9] in report


def test_the_report_tells_slower_from_broken(toy, desk):
    (desk / "bench.py").write_text(DRIFTING)
    slow, broken = toy.value(0.5), toy.value("1 / 0")
    reports = [trainbisect("compare", toy.start, head, "--repo", toy.path, *SPEED).stdout for head in (slow, broken)]
    assert "Regression: samples_per_second is slower" in reports[0]
    assert "Regression: the head is broken (ZeroDivisionError" in reports[1]


def test_a_base_that_has_moved_on_is_pointed_out(toy):
    toy.branch("moved")
    moved = toy.commit("Elsewhere", {"notes.txt": ""})
    toy.switch("main")
    toy.filler(1)
    assert toy.start[:9] in " ".join(compare(toy, *LOSS, status=0, base=moved)[0]["notes"])


def test_a_dependency_that_the_head_moves_is_judged_and_named(toy, desk):
    (desk / "bench.py").write_text("import dep, toy\nprint('loss =', dep.FACTOR * toy.VALUE)\n")
    base = requiring(toy, "dep<2")
    requiring(toy, "dep>=2")
    wheels = [wheel("dep", f"{number}.0", {"dep.py": f"FACTOR = {number}.25"}) for number in (1, 2)]
    with serve_index(*wheels) as index:
        answer, _ = compare(toy, "--index-url", index.url, *LOSS, status=1, base=base)
    assert len(answer["environments"]) == 2
    assert "dep 1.0 → 2.0 takes loss from 1.25 to 2.25" in answer["notes"][0]


def test_a_package_is_only_suspected_where_the_base_cannot_run_with_it(toy):
    toy.code("from dep import OLD as VALUE")
    base = requiring(toy, "dep<2")
    toy.code("from dep import NEW as VALUE")
    requiring(toy, "dep>=2")
    wheels = [wheel("dep", "1.0", {"dep.py": "OLD = 1.25"}), wheel("dep", "2.0", {"dep.py": "NEW = 2.25"})]
    with serve_index(*wheels) as index:
        answer, _ = compare(toy, "--index-url", index.url, *LOSS, status=1, base=base)
    assert len(answer["environments"]) == 2
    assert "(dep 1.0 → 2.0), which may be the cause" in answer["notes"][0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere", "main", *LOSS], "nowhere"),
        (["main~1..main", *LOSS], "two revisions"),
        (["main", "main", "--bench", "mlm", "--device", "xla-cpu", "--metric", "samples_per_second"], "no gate judges"),
    ],
)
def test_bad_input_is_refused(toy, arguments, words):
    assert_refused(trainbisect("compare", "--repo", toy.path, *arguments), words)
