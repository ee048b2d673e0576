"""Whole searches on the default path: of several metrics, and ones that are interrupted and resumed."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.in_process import InProcess, culprits
from tests.search.benches import CRASH
from trainbisect.base.errors import SetupError
from trainbisect.values.budget import INTERRUPTED
from trainbisect.values.measurement import Observation
from trainbisect.values.progress import Observer
from trainbisect.values.records.search import Verdict
from trainbisect.workloads.command.step_metrics import FROM_STEPS


def training(loss_at=None, speed_at=None, noise=0.02, seed=0):
    """Two losses move at one commit, and a speed at another. An accuracy never does."""
    chance = random.Random(seed)

    def run(revision, launcher):
        has = [at is not None and int(revision.id) >= at for at in (loss_at, speed_at)]
        speed = (100 - 40 * has[1]) * chance.lognormvariate(0, noise)
        return {"samples_per_second": speed, "accuracy": 0.5, "loss": 1.5 + has[0], "eval_loss": 2.5 + has[0]}

    return run


def interrupted_at(number, run):
    count = itertools.count(1)

    def interrupted(revision, launcher):
        if next(count) == number:
            raise KeyboardInterrupt
        return run(revision, launcher)

    return interrupted


class Estimates(Observer):
    def __init__(self):
        self.told = []

    def searching(self, metric, progress):
        self.told.append((metric, progress.runs_left))


def test_a_second_metric_of_the_same_culprit_costs_no_run():
    alone, both = InProcess(training(333), "loss", seed=""), InProcess(training(333), "loss", "eval_loss", seed="")
    assert (culprits(alone.find(829)), culprits(both.find(829))) == ([333], [333, 333])
    assert len(both.measurements) == len(alone.measurements)


def test_a_noisy_metric_of_the_same_culprit_shares_its_narrowing_and_its_proof():
    call = InProcess(training(333, 333), seed="")
    result = call.find(829)
    assert [(each.metric, each.culprit.id) for each in result.changes] == [
        ("samples_per_second", "333"),
        ("loss", "333"),
        ("eval_loss", "333"),
    ]
    assert len(call.measurements) <= 30


def test_an_exact_metric_that_differs_is_searched_before_any_runs_go_on_the_others():
    call = InProcess(training(333), seed="")
    result = call.find(829)
    assert (result.verdict, culprits(result)) == (Verdict.FOUND, [333, 333])
    assert [run.revision in ("0", "829") for run in call.measurements[:4]] == [True, True, True, False]
    assert len(call.measurements) <= 22 + 9
    verdicts = {outcome.metric.name: outcome.verdict for outcome in result.outcomes}
    assert (verdicts["accuracy"], verdicts["samples_per_second"]) == (Verdict.NO_CHANGE, Verdict.INCONCLUSIVE)


@pytest.mark.parametrize("seed", range(5))
def test_a_slowdown_at_another_commit_is_found_too(seed):
    assert culprits(InProcess(training(333, 700, 0.05, seed), seed=str(seed)).find(829)) == [333, 333, 700]


def test_no_change_in_any_metric_is_proved_by_runs_that_they_share():
    call = InProcess(training(), seed="")
    assert {outcome.verdict for outcome in call.find(829).outcomes} == {Verdict.NO_CHANGE}
    assert len(call.measurements) <= 20


@pytest.mark.parametrize("run", [training(333), training(333, 333, 0.1), training(noise=0.05)], ids=range(3))
def test_the_estimate_does_not_stay_at_one_run(run):
    estimates = Estimates()
    InProcess(run, seed="", observer=estimates).find(829)
    assert max(len(list(same)) for (_, left), same in itertools.groupby(estimates.told) if left == 1) <= 3


@given(st.integers(4, 22), st.integers(1, 829))
def test_an_interrupted_search_gives_the_narrowest_range_that_its_runs_show(number, culprit):
    call = InProcess(interrupted_at(number, training(culprit)), "loss", seed="")
    result = call.find(829)
    if result.verdict is Verdict.FOUND:  # it needed fewer runs
        return
    (change,), ran = result.changes, [int(run.revision) for run in call.measurements]
    first, last = max(at for at in ran if at < culprit) + 1, min(at for at in ran if at >= culprit)
    assert [int(each.id) for each in change.suspects] == list(range(first, last + 1))
    assert (change.culprit, change.likeliest in change.suspects, result.outcomes[0].reason) == (None, True, INTERRUPTED)


def test_a_timed_search_that_is_interrupted_in_its_proof_names_the_likeliest_suspect():
    (change,) = InProcess(interrupted_at(19, training(speed_at=333)), "samples_per_second", seed="").find(829).changes
    assert (change.culprit, change.likeliest.id) == (None, "333")
    assert len(change.suspects) <= 3


@pytest.mark.parametrize("number", [2, 3, 8, 14, 19])
def test_a_resumed_exact_search_makes_no_run_twice(number):
    assert not culprits(InProcess(interrupted_at(number, training(333)), "loss").find(829))
    resumed = InProcess(training(333), "loss")
    assert culprits(resumed.find(829)) == [333]
    assert (len(resumed.measurements), resumed.experiment.recorder.reused) == (22, number - 1)


def test_the_commit_that_begins_to_print_a_metric_which_the_probe_saw_is_not_blamed():
    def run(revision, launcher):
        is_printed = int(revision.id) >= 5
        return {"loss@3": Observation(1.5 + is_printed, origin="step 3 loss 2.5" if is_printed else FROM_STEPS)}

    with pytest.raises(SetupError, match="loss@3"):
        InProcess(run, "loss@3", seed="").find(9)


def test_a_false_sign_in_one_metric_does_not_spare_another_its_proof():
    losses = itertools.chain([1.5, 1.6, 1.6], itertools.repeat(1.5))
    call = InProcess(lambda *_: {"loss": next(losses), "accuracy": 0.5}, seed="", max_measurements=200)
    assert not call.find(9).changes
    assert sum(run.drawn_against is not None and not run.warm for run in call.measurements) >= 7


@pytest.mark.parametrize("seed", range(4))
def test_a_chance_crash_of_an_end_hides_no_change_in_a_later_metric(seed):
    chance, count = random.Random(seed), itertools.count()

    def run(revision, launcher):
        if next(count) == 0 or chance.random() < 0.2:
            return CRASH if len(call.measurements) != 1 else {"loss": 1.5, "step_ms": 200.0}
        return {"loss": 1.5, "step_ms": (100 + 100 * (int(revision.id) >= 20)) * chance.lognormvariate(0, 0.02)}

    call = InProcess(run, seed=str(seed))
    assert culprits(call.find(40)) == [20]


def test_a_wild_metric_that_nobody_asked_for_gets_only_a_short_look():
    def runs(seed):
        chance = random.Random(seed)
        call = InProcess(
            lambda at, _: {"loss": 1.5 + (int(at.id) >= 20), "step_ms": chance.lognormvariate(3, 1)}, seed=""
        )
        call.find(40)
        return len(call.measurements)

    assert sorted(map(runs, range(10)))[6] <= 30


@pytest.mark.parametrize(("later", "expected"), [(1.0, [20]), (3.0, [20, 30])])
def test_the_time_of_the_whole_process_is_searched_only_if_its_jump_lasts(later, expected):
    chance, count = random.Random(0), itertools.count()

    def run(revision, launcher):
        at, is_early = int(revision.id), next(count) < 24  # so long, the machine is busy whenever the bad end runs
        seconds = (3.0 if is_early else later) if at >= 30 else 1.0
        return {"loss": 1.5 + (at >= 20), "wall_seconds": seconds * chance.lognormvariate(0, 0.1)}

    call = InProcess(run, seed="")
    result = call.find(40)
    assert (result.verdict, culprits(result)) == (Verdict.FOUND, expected)
