"""A name that is printed many times gives one number for the run."""

import math
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainbisect.values.measurement import Measurement
from trainbisect.workloads.alignment.lines import FirstLines
from trainbisect.workloads.logs.reader import read_metrics


def read(*lines):
    return read_metrics(["\n".join(lines).encode()])


def value(form, numbers, name):
    return read(*(form.format(step, number) for step, number in enumerate(numbers, 1))).metrics[name].value


@given(st.lists(st.integers(1, 10**4), min_size=15, max_size=60))
def test_times_and_rates_are_work_over_time_after_the_warm_up(numbers):
    numbers = [9, 1, 9, *numbers]
    assert value("iter {}: time {}ms", numbers, "time") == pytest.approx(statistics.mean(numbers[5:]))
    assert value("iter {}: {} tok/s", numbers, "tok/s") == pytest.approx(statistics.harmonic_mean(numbers[5:]))


def test_a_pause_early_in_a_long_log_still_counts():
    assert value("step {} time {} ms", [10] * 9 + [20_005] + [10] * 19_990, "time") == pytest.approx(11)


def test_a_loss_keeps_its_last_value_a_running_total_too_and_memory_its_peak():
    numbers = [1.5, 4.5, 2.5, 3.5]
    assert value("step {} loss {}", numbers, "loss") == 3.5
    assert value("step {} elapsed {} s", sorted(numbers), "elapsed") == 4.5
    assert value("step {} memory {} GiB", numbers, "memory") == 4.5


def test_a_total_on_a_line_of_its_own_is_not_mixed_with_the_steps():
    steps = [f"step {step}: time = {1 + step % 2} s" for step in range(20)]
    assert read(*steps, "Done. All in all, time = 30 s").metrics["time"].value == 30


def test_a_loss_that_is_not_finite_is_kept_on_record_but_a_first_best_is_not():
    printed = read("best loss: inf", "step 1 loss 2.0", "step 2 loss nan", "step 3 loss inf", "step 4 loss 1.0")
    assert (printed.series["loss"].broken_steps, printed.series["best loss"].broken) == ((2, 3), 0)
    assert (printed.metrics["loss"].value, math.isnan(printed.series["loss"].mean(""))) == (1, True)


def test_steps_are_counted_across_epochs():
    lines = (f"epoch {epoch} step {step} loss 1.5" for epoch in (1, 2) for step in (10, 20, 30))
    count = read(*lines, "best loss 1.5 at step 20").steps
    assert (count.steps, count.interval) == (60, 10)


EPOCHS = ["epoch 1 loss = 3", "epoch 2 loss = 2"]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (["epoch 1 loss = 3", "epoch 2 loss = 2.5", "An untrained copy: loss = 9"], 2.5),
        (["epoch 1 loss = 3 (new best)", "epoch 2 loss = 2.5 (new best)"], 2.5),
        (["Epoch 1 ended, loss = 3", "Epoch 2 ended, loss = 2.5"], 2.5),
        (["epoch 1 loss = 3", "Last epoch: loss = 2.5"], 2.5),
        (["Before training, loss = 9"], "unread"),
        ([*EPOCHS, "After epoch 3, an untrained copy: loss = 9"], 2),
        ([*EPOCHS, "epoch 3 on a plateau, loss = 5", "epoch 4 on a plateau, loss = 6"], 6),
        ([*EPOCHS, "epoch 3 more, loss = 5", "epoch 4 more, loss = 6", "An untrained copy: loss = 9"], 6),
        ([*EPOCHS, "Annealing, epoch 2 loss = 5", "Annealing, epoch 3 loss = 6"], 6),
        (["A tokenizer, epoch 3 loss = 8", "A tokenizer, epoch 4 loss = 7", *EPOCHS], 2),
        ([*EPOCHS, "A baseline, epoch 5 loss = 8", "A baseline, epoch 10 loss = 7"], 2),
        ([*EPOCHS, "A baseline, epoch 1 loss = 8", "A baseline, epoch 5 loss = 7"], 2),
        ([*EPOCHS, "A baseline, epoch 3 step 1 loss = 8", "A baseline, epoch 3 step 2 loss = 7"], 2),
    ],
)
def test_a_name_stays_with_the_line_that_it_came_from(later, expected):
    lines = FirstLines()
    for log in (["Before training, loss = 9", *EPOCHS], later):
        run = lines.kept(Measurement("", "", read(*log).metrics))
    assert (run.value("loss") if run.has("loss") else "unread") == expected


@pytest.mark.parametrize(
    ("old_steps", "new_steps", "is_followed"),
    [
        ((1,), (1, 2), False),
        ((1,), (2, 3), True),
        ((1, 100, 200, 300), (400, 500), True),
        ((0, 100, 200, 299), (400, 500), True),
        ((100, 200, 300), (500, 600), False),
    ],
)
def test_new_lines_are_followed_only_if_they_count_on_from_the_old_ones(old_steps, new_steps, is_followed):
    lines, old = FirstLines(), [f"step {step} loss = 2" for step in old_steps]
    for log in (old, [*old, *(f"other step {step} loss = 7" for step in new_steps)]):
        run = lines.kept(Measurement("", "", read(*log).metrics))
    assert run.value("loss") == (7 if is_followed else 2)
