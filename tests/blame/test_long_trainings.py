"""Searches of a training of 3,000 steps, each of which takes a second."""

import math
import random

import pytest

from tests.in_process import InProcess, culprits
from trainbisect.base.errors import SetupError
from trainbisect.values.measurement import NONFINITE_LOSSES, Observation, PrintedLine
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.progress import Observer
from trainbisect.values.records.search import Verdict

TOTAL = 3000


class Training:
    """`losses` and `seconds` give each step's, from the revision's position and the step."""

    def __init__(self, losses=lambda at, step: 2.0, seconds=lambda at, step: 1.0, at_the_end=lambda at: 0.0):
        self._losses, self._seconds, self._at_the_end, self._chance = losses, seconds, at_the_end, random.Random(0)
        self.lengths = []

    def __call__(self, revision, launcher, steps):
        self.lengths.append(steps)
        at, made = int(revision.id), range(1, (steps or TOTAL) + 1)
        losses = [self._losses(at, step) for step in made]
        if failure := next((each for each in losses if isinstance(each, Failure)), None):
            return failure
        seconds = sum(self._seconds(at, step) for step in made) * self._chance.lognormvariate(0, 0.02)
        broken = tuple(step for step, loss in enumerate(losses, 1) if math.isnan(loss))
        metrics = {
            "samples_per_second": len(made) / seconds,
            "loss:mean": Observation(sum(losses) / len(losses), samples=tuple(losses) if steps else ()),
            NONFINITE_LOSSES: Observation(len(broken), samples=broken, by_name_only=True),
        }
        return metrics if steps else {**metrics, "eval_loss": losses[-1] + self._at_the_end(at)}

    def find(self, *metrics, **options):
        self.call = InProcess(self, *metrics, seed="1", steps=TOTAL, **options)
        return self.call.find(100)


def slower_from(first_step):
    return lambda at, step: 2.0 if at >= 37 and step >= first_step else 1.0


def worse_from(first_step):
    return lambda at, step: 2.5 if at >= 37 and step >= first_step else 2.0


@pytest.mark.parametrize(("first_step", "length"), [(1, 12), (100, 192), (2000, None)])
def test_a_slowdown_is_searched_at_the_first_length_that_shows_it(first_step, length):
    training = Training(seconds=slower_from(first_step))
    assert culprits(training.find("samples_per_second")) == [37]
    assert {run.stopped_after for run in training.call.measurements} == {length}
    assert (None in training.lengths) == (length is None)


def test_an_exact_loss_is_searched_just_past_the_step_at_which_it_parts():
    training = Training(losses=worse_from(2))
    result = training.find()
    assert (culprits(result), training.call.experiment.steps) == ([37], 4)
    speed = next(each for each in result.outcomes if each.metric.name == "samples_per_second")
    assert (result.verdict, speed.verdict) == (Verdict.FOUND, Verdict.INCONCLUSIVE)
    assert "later steps were not examined" in speed.reason


@pytest.mark.parametrize("metrics", [(), ("samples_per_second",), ("eval_loss",)])
def test_no_change_is_said_only_of_whole_runs(metrics):
    training = Training()
    assert training.find(*metrics).verdict is Verdict.NO_CHANGE
    assert {run.stopped_after for run in training.call.measurements} == {None}


def test_named_metrics_are_all_searched_to_the_end_if_one_needs_that():
    training = Training(losses=worse_from(1), seconds=lambda at, step: 2.0 if at >= 80 and step > 2000 else 1.0)
    assert culprits(training.find("loss:mean", "samples_per_second")) == [37, 80]


def test_a_final_value_that_repeats_takes_four_whole_runs():
    training = Training(losses=worse_from(30))
    result = training.find("eval_loss")
    assert [(each.metric, each.values) for each in result.changes] == [("eval_loss", (2.0, 2.5))]
    assert (culprits(result), training.lengths.count(None)) == ([37], 4)
    assert "proved that 37 changes loss:mean" in " ".join(result.notes)


def test_a_commit_that_changes_only_the_first_losses_is_not_blamed_for_the_final_value():
    training = Training(losses=lambda at, step: 3.0 if at >= 20 and step < 5 else 2.0, at_the_end=lambda at: at >= 60)
    assert culprits(training.find("eval_loss")) == [60]


def test_a_second_commit_that_changes_only_the_evaluation_is_found_too():
    training = Training(losses=worse_from(1), at_the_end=lambda at: at >= 60)
    assert culprits(training.find("eval_loss")) == [37, 60]


def test_a_final_value_that_varies_is_proved_with_whole_randomised_runs():
    chance = random.Random(1)
    training = Training(losses=worse_from(1), at_the_end=lambda at: chance.gauss(0, 0.01))
    assert culprits(training.find("eval_loss")) == [37]
    assert sum(bool(run.drawn_against) for run in training.call.measurements if not run.stopped_after) >= 7


def test_a_metric_that_short_runs_lack_is_pointed_out_once_before_any_whole_run():
    observer, said = Observer(), []
    observer.say = said.append
    with pytest.raises(SetupError, match="no metric named"):
        Training().find("evl_loss", observer=observer)
    assert [line for line in said if "evl" in line] == [
        "no evl_loss was read so far, only samples_per_second, loss:mean"
    ]


def test_a_crash_is_searched_with_runs_that_end_soon_after_it():
    crash = Failure(FailureKind.CRASH, "KeyError")
    training = Training(losses=lambda at, step: crash if at >= 37 and step == 40 else 2.0)
    assert (culprits(training.find("eval_loss")), training.call.experiment.steps) == ([37], 48)


def test_a_nan_is_searched_with_runs_that_end_just_after_it():
    training = Training(losses=lambda at, step: math.nan if at >= 37 and step == 201 else 2.0)
    assert (culprits(training.find()), training.call.experiment.steps) == ([37], 202)


def test_an_interrupt_before_the_whole_runs_gives_the_suspects_of_the_first_steps():
    training = Training(losses=worse_from(1))

    def interrupted(*run):
        if len(training.lengths) == 9:
            raise KeyboardInterrupt
        return training(*run)

    result = InProcess(interrupted, "eval_loss", seed="1", steps=TOTAL).find(100)
    assert (result.verdict, culprits(result)) == (Verdict.INCONCLUSIVE, [])
    assert "37" in [each.id for each in result.changes[0].suspects]


def test_a_commit_that_only_logs_at_other_steps_is_not_blamed():
    def run(revision, launcher, steps):
        at = int(revision.id)
        loss = 2.5 if at >= 37 else 2.0
        printed = loss + (1 if steps and at >= 70 else 0)
        return {"loss:mean": loss, "loss": Observation(printed, lines=(PrintedLine(1, 1, printed),))}

    assert culprits(InProcess(run, "loss", seed="1", steps=TOTAL).find(100)) == [37]


def test_a_slow_warm_up_before_quicker_steps_is_no_regression():
    training = Training(seconds=lambda at, step: 1.0 if at < 37 else 2.0 if step < 12 else 0.5)
    assert [change.kind.value for change in training.find("samples_per_second").changes] == ["improvement"]


def quicker_from_20(at, step):
    return 0.5 if at >= 20 else 1.0


@pytest.mark.parametrize("metrics", [(), ("samples_per_second",)])
@pytest.mark.parametrize("first_step", [100, 2000])
def test_an_early_improvement_does_not_hide_a_later_slowdown(metrics, first_step):
    training = Training(seconds=lambda at, step: 9.0 if at >= 70 and step >= first_step else quicker_from_20(at, step))
    changes = training.find(*metrics).changes
    assert [each.culprit.id for each in changes if each.kind.value == "regression"] == ["70"]


@pytest.mark.parametrize(("gain", "slowdown"), [(2, 1.2), (5, 1.4), (10, 1.6)])
def test_a_large_gain_does_not_hide_a_smaller_slowdown(gain, slowdown):
    def seconds(at, step):
        return (1 / gain if at >= 20 else 1) * (slowdown if at >= 70 and step >= 100 else 1)

    assert culprits(Training(seconds=seconds).find("samples_per_second")) == [20, 70]


@pytest.mark.parametrize("name", ["peak_memory_bytes", "wall_seconds"])
def test_an_early_improvement_does_not_hide_a_cost_of_the_whole_process(name):
    training = Training(seconds=quicker_from_20)

    def run(revision, launcher, steps):
        return {**training(revision, launcher, steps), name: 1e10 if int(revision.id) >= 70 and not steps else 1e9}

    changes = InProcess(run, seed="1", steps=TOTAL).find(100).changes
    assert [(each.culprit.id, each.metric) for each in changes if each.kind.value == "regression"] == [("70", name)]


def test_an_early_improvement_does_not_hide_a_lost_evaluation():
    training = Training(seconds=quicker_from_20)

    def run(revision, launcher, steps):
        metrics = training(revision, launcher, steps)
        return {name: value for name, value in metrics.items() if name != "eval_loss" or int(revision.id) < 70}

    outcomes = InProcess(run, seed="1", steps=TOTAL).find(100).outcomes
    assert [each.reason for each in outcomes if each.metric.name == "eval_loss"] == ["0 gives it, and 100 does not"]


def test_an_improvement_is_kept_where_every_whole_run_fails():
    crash = Failure(FailureKind.CRASH, "KeyError")
    result = Training(seconds=quicker_from_20, losses=lambda at, step: crash if step == TOTAL else 2.0).find()
    assert culprits(result) == [20]
    assert "In whole runs, the workload fails at both ends" in " ".join(result.notes)


@pytest.mark.parametrize("rise", [1, 0.001])
def test_an_early_improvement_does_not_hide_a_worse_evaluation(rise):
    training = Training(seconds=quicker_from_20, at_the_end=lambda at: rise * (at >= 70))
    found = {(each.culprit.id, each.metric, each.kind.value) for each in training.find().changes}
    assert found == {("20", "samples_per_second", "improvement"), ("70", "eval_loss", "regression")}


@pytest.mark.parametrize("metrics", [(), ("samples_per_second",)])
def test_an_improvement_alone_is_searched_with_short_runs_after_one_whole_run_of_each_end(metrics):
    training = Training(seconds=quicker_from_20)
    assert culprits(training.find(*metrics)) == [20]
    assert (training.call.experiment.steps, training.lengths.count(None)) == (12, 2)


def test_a_commit_that_is_quicker_only_at_first_is_not_credited_with_another_s_gain():
    def seconds(at, step):
        return quicker_from_20(at, step) if step <= 800 or at < 20 else 3.0 if at < 70 else 0.1

    found = [(each.culprit.id, each.kind.value) for each in Training(seconds=seconds).find().changes]
    assert found == [("20", "regression"), ("70", "improvement")]


@pytest.mark.parametrize("limit", range(3, 45, 2))
def test_a_limit_on_runs_holds_for_an_improvement(limit):
    training = Training(seconds=quicker_from_20)
    assert culprits(training.find(max_measurements=limit)) in ([], [20])
    assert training.call.experiment.budget.used <= limit


def test_an_interrupt_in_the_whole_runs_keeps_the_improvement():
    training = Training(seconds=quicker_from_20)

    def interrupted(revision, launcher, steps):
        if steps is None:
            raise KeyboardInterrupt
        return training(revision, launcher, steps)

    call = InProcess(interrupted, seed="1", steps=TOTAL)
    assert culprits(call.find(100)) == [20]
    assert {run.stopped_after for run in call.measurements} == {12}


def test_a_lower_loss_in_the_first_steps_is_a_change_and_no_improvement():
    training = Training(losses=lambda at, step: 2.0 if at < 37 or step < 2 else 1.5 if step < 100 else 9.0)
    assert [(each.culprit.id, each.kind.value) for each in training.find().changes] == [("37", "change")]
    assert None not in training.lengths


def test_another_multiple_of_the_loss_is_not_blamed_in_a_loop_that_prints_its_own():
    def run(revision, launcher, steps):
        at, late = int(revision.id), (steps or TOTAL) > 100
        printed = 2.5 if at >= 70 and late else 2.0
        passed = Observation(printed * (2 if at >= 20 else 1), by_name_only=not steps)
        return {"loss:mean": passed, "loss": Observation(printed, by_name_only=bool(steps), printed=True)}

    assert culprits(InProcess(run, seed="1", steps=TOTAL).find(100)) == [70]


def test_a_search_that_is_resumed_makes_no_run_twice():
    whole, first, second = (Training(losses=worse_from(30)) for _ in range(3))
    whole.find("eval_loss")

    def interrupted(*run):
        if len(first.lengths) == 12:
            raise KeyboardInterrupt
        return first(*run)

    assert InProcess(interrupted, "eval_loss", steps=TOTAL).find(100).verdict is Verdict.INCONCLUSIVE
    assert culprits(InProcess(second, "eval_loss", steps=TOTAL).find(100)) == [37]
    assert len(first.lengths) + len(second.lengths) == len(whole.lengths)


@pytest.mark.parametrize("limit", range(2, 30, 3))
def test_a_limit_on_runs_holds_and_never_gives_no_change(limit):
    training = Training(losses=worse_from(30))
    result = training.find("eval_loss", max_measurements=limit)
    assert result.verdict is Verdict.INCONCLUSIVE or culprits(result) == [37]
    assert len(training.lengths) <= limit
