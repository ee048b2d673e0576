import math

import pytest

from tests.observations import judged_values, units_of, values_of
from tests.workloads.command.reports import reported
from trainbisect.base.errors import SetupError
from trainbisect.experiment.ends import metrics_at
from trainbisect.values.measurement import BATCH_SIZE, Measurement
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.workloads.alignment.origins import FirstOrigin
from trainbisect.workloads.command.command import Command

EIGHT = range(1, 9)


@pytest.fixture
def read(tmp_path):
    def run(*entries, output="", wanted=(), **options):
        (tmp_path / "output").write_text(output)
        command = Command(("train",), tmp_path, wanted, **options)
        return command.read(Measurement("", "", {}), tmp_path, tmp_path / "output", ProbeEvents(entries))

    return run


def test_speed_counts_the_samples_of_every_rank_after_the_warm_up_and_is_judged_once(read):
    seconds = [30.0] * 5 + [0.25, 0.25, 1.0]
    ranks = [
        reported(EIGHT, rank=rank, world=2, seconds=seconds, loaded=[[size, 10 * size]] * 8)
        for rank, size in enumerate((4, 3))
    ]
    run = read(*ranks)
    assert values_of(run).items() >= {"samples_per_second": 14, "tokens_per_second": 140, "step_seconds": 0.5}.items()
    assert units_of(run) == {"samples_per_second": "samples/s", "tokens_per_second": "tokens/s", "step_seconds": "s"}
    assert (list(judged_values(run)), run.facts[BATCH_SIZE]) == (["samples_per_second"], "7")
    assert "DataLoader" in run.metrics["samples_per_second"].origin


def test_without_a_batch_size_the_step_time_is_judged_and_the_reason_is_given(read):
    run = read(reported(EIGHT))
    assert judged_values(run) == {"step_seconds": 1}
    assert BATCH_SIZE not in run.facts
    assert "no DataLoader" in run.unread["samples_per_second"]
    assert "no DataLoader" in " ".join(run.notes)


def test_the_step_time_is_judged_where_only_one_end_has_a_batch_size(read):
    assert metrics_at([read(reported(EIGHT)), read(reported(EIGHT, loaded=[[4, 0]] * 8))]) == ["step_seconds"]


def test_a_trainer_whose_loader_is_not_seen_is_counted_by_its_arguments(read):
    assert read(reported(EIGHT, kind="training", declared=6)).value("samples_per_second") == 6


def test_an_optimizer_that_takes_part_in_every_third_step_counts_toward_the_speed(read):
    steps = [step for step in range(1, 17) for _ in range(1 if step % 3 else 2)]
    seconds = [7.0 if step == before else 1.0 for before, step in zip([0, *steps], steps, strict=False)]
    assert read(reported(steps, seconds=seconds)).value("step_seconds") == pytest.approx(10 / 3)


def test_steps_that_the_scaler_skipped_are_not_timed(read):
    run = read(reported(EIGHT, seconds=[1.0] * 5 + [0.1, 0.1, 2.0], skipped=[6, 7]))
    assert run.value("step_seconds") == 2


def test_a_few_steps_give_a_speed_only_to_one_who_asks_and_one_step_gives_none(read):
    run = read(reported((1, 2)), wanted=("step_seconds",))
    assert (run.metrics["step_seconds"].by_name_only, "warm-up" in " ".join(run.notes)) == (True, True)
    assert not read(reported()).has("step_seconds")


def test_a_printed_step_keeps_its_meaning_and_the_loop_gives_the_others(read):
    loop = reported((1, 2), losses=[[1, 4.25], [2, 3.25]])
    wanted = ("loss@0", "loss@1", "loss@2", "step_loss@1", "loss:mean")
    run = read(loop, output="iter 0 loss = 4.2\niter 1 loss = 3.2\n", wanted=wanted)
    assert [run.value(name) for name in wanted] == [4.2, 3.2, 3.25, 4.25, 3.75]


def test_a_loss_that_is_printed_in_one_run_only_is_not_compared_with_the_loops(read):
    loop, first = reported((1, 2), losses=[[1, 4.25], [2, 3.25]]), FirstOrigin()
    silent, printing = (first.kept(read(loop, output=each, wanted=("loss@1",))) for each in ("", "iter 1 loss = 3.25"))
    assert (silent.value("loss@1"), "loss@1" in printing.metrics) == (4.25, False)
    assert "step_loss@1" in printing.unread["loss@1"]


def test_a_script_that_was_ended_before_it_printed_still_has_a_loss_to_judge(read):
    run = read(reported((1, 2), losses=[[1, 4.0], [2, 3.0]], stopped=True), stop_after_steps=2)
    assert (run.value("loss:mean"), run.metrics["loss:mean"].by_name_only) == (3.5, False)
    assert "ended after step 2" in " ".join(run.notes)


def test_a_plain_loop_keeps_the_loss_that_it_prints_after_a_nan(read):
    run = read(reported((1, 2), losses=[[1, math.nan], [2, 3.0]]), output="train_loss = 3.0")
    assert (run.value("train_loss"), "not finite at step 1." in " ".join(run.notes)) == (3, True)


def test_a_loop_that_could_not_be_followed_is_told_of(read):
    fault = {"kind": "loop_fault", "error": "TypeError: no shape"}
    assert "TypeError: no shape" in " ".join(read(fault).notes)
    with pytest.raises(SetupError, match="TypeError: no shape"):
        read(fault, stop_after_steps=3)


@pytest.mark.parametrize("workers", [2, 4, 8])
def test_a_wait_counts_for_as_much_as_it_costs_however_seldom_it_comes(read, workers):
    steps = range(1, 30)
    bursts = [1.0 + workers * (step % workers == 0) for step in steps]
    assert read(reported(steps, seconds=bursts)).value("step_seconds") == pytest.approx(2)
    assert read(reported(steps, seconds=[1.0] * 17 + [25.0] + [1.0] * 11)).value("step_seconds") == 2


def test_the_probe_s_loss_is_judged_where_the_script_prints_none(read):
    loop = reported((1, 2), losses=[[1, 4.0], [2, math.nan]])
    assert math.isnan(judged_values(read(loop))["loss:mean"])
    assert "loss:mean" not in judged_values(read(loop, output="loss = 1.5"))


def test_a_trainer_s_evaluations_are_not_timed(read):
    steps = range(1, 31)
    seconds, logs = [1.0 + 9 * (step % 5 == 1) for step in steps], [[step, {"eval_loss": 1}] for step in steps[4::5]]
    assert read(reported(steps, kind="training", seconds=seconds, logs=logs)).value("step_seconds") == 1


def test_a_loss_that_was_printed_only_at_the_first_step_is_refused_after_an_early_stop(read):
    loop = reported(range(1, 31), stopped=True)
    with pytest.raises(SetupError, match="--metric loss@30"):
        read(loop, output="step 0 loss 2.3026", wanted=("loss",))
    assert read(loop, output="step 0 loss 2.3026\nstep 10 loss 1.5", wanted=("loss",)).value("loss") == 1.5


def test_a_validation_loss_is_not_the_loss_of_its_step(read):
    run = read(reported((1, 2), losses=[[1, 4.25], [2, 3.25]]), output="step 2 val loss 7.1", wanted=("loss@2",))
    assert run.value("loss@2") == 3.25
