import math
import random

import pytest

from tests.search.benches import CRASH, NO_LOSS, OTHER_CRASH, Bench, blamed, levels
from trainbisect.search.locate import locate
from trainbisect.search.types import Settings
from trainbisect.values.records.search import Verdict


def failing(rates, seed, result=CRASH, values=None, noise=0.0):
    chance, values = random.Random(f"failures {seed}"), values or levels(1.5)
    return Bench(lambda at: result if chance.random() < rates(at) else values(at), noise, seed)


def search(bench, seed, **settings):
    return locate(100, bench, Settings(seed=str(seed), **settings))


@pytest.mark.parametrize("result", [CRASH, math.nan])
@pytest.mark.parametrize(("before", "after"), [(0, 0.5), (0.5, 0), (0.2, 0.9), (0.4, 1)])
def test_a_change_in_how_often_runs_fail_is_found_once_it_is_seen(before, after, result):
    findings = [search(failing(levels(before, {40: after}), seed, result), seed) for seed in range(12)]
    found = [finding for finding in findings if finding.steps]
    assert len(found) >= 9
    for finding in found:
        assert (finding.verdict, blamed(finding)) == (Verdict.FOUND, [40])
        step = finding.steps[0]
        assert (step.after if after > before else step.before) is result or math.isnan(result)
        assert step.failures is None or (step.failures[1].rate > step.failures[0].rate) == (after > before)


@pytest.mark.parametrize("end", [0, 100])
@pytest.mark.parametrize("noise", [0, 0.02])
def test_one_failure_at_one_end_is_never_no_change(end, noise):
    bench = Bench(lambda at: CRASH if at == end and end not in bench.positions else 1.5, noise)
    finding = search(bench, 0)
    assert (finding.verdict, finding.steps) == (Verdict.INCONCLUSIVE, ())
    assert "1 of " in finding.reason
    assert len(bench.readings) < 45


def test_one_failure_takes_nothing_from_a_change_of_the_value():
    history = levels(1.5, {40: 2.5})
    bench = Bench(lambda at: CRASH if at == 100 and at not in bench.positions else history(at))
    finding = search(bench, 0)
    assert (finding.verdict, blamed(finding), len(finding.notes)) == (Verdict.FOUND, [40], 1)


def test_failures_at_both_ends_alike_are_no_change_and_are_mentioned():
    for seed in range(10):
        finding = search(failing(levels(0.5), seed), seed)
        assert finding.verdict is Verdict.NO_CHANGE
        assert "RuntimeError: boom" in finding.notes[0]


def test_revisions_that_fail_in_another_way_hide_the_culprit():
    crashes = failing(levels(0, {40: 0.6}), 1)
    finding = search(Bench(lambda at: OTHER_CRASH if at in (39, 40) else crashes(at).value), 1)
    assert (finding.verdict, finding.steps[0].suspects) == (Verdict.INCONCLUSIVE, (39, 40, 41))


def test_a_spent_budget_blames_nobody():
    finding = search(failing(levels(0, {40: 0.6}), 1), 1, max_measurements=35)
    assert (finding.verdict, blamed(finding)) == (Verdict.INCONCLUSIVE, [])
    assert all(40 in step.suspects for step in finding.steps)


@pytest.mark.parametrize(("before", "after"), [(0.1, 0.55), (0.2, 0.65)])
def test_a_failure_that_the_good_end_has_too_is_rarely_no_change_once_it_is_far_more_frequent(before, after):
    findings = [search(failing(levels(before, {40: after}), seed), seed, max_measurements=90) for seed in range(150)]
    assert sum(finding.verdict is Verdict.NO_CHANGE and bool(finding.notes) for finding in findings) <= 5


def test_runs_that_end_well_without_the_metric_count_as_failures():
    bench = Bench(lambda at: NO_LOSS if at >= 40 and bench.positions.count(at) % 2 else 1.5)
    assert search(bench, 0).verdict is not Verdict.NO_CHANGE
