"""Seeded, so that a failure can be repeated."""

import math
import random

import pytest

from tests.observations import second_names, sums, units_of, values_of
from tests.workloads.logs.test_trainers import LOGS, SENTENCES
from trainbisect.values.metric import metric_from_name
from trainbisect.workloads.logs.numbers import parse_value
from trainbisect.workloads.logs.reader import read_metrics

SAMPLES = [*(text for text, _ in LOGS.values()), *SENTENCES]
PIECES = [
    *" \t\n\r:=,.-+/|%()[]{}'\"`\\_²٣é\0\x1b│━",
    *("0", "1e999", "1e-999", "nan", "inf", "0/0", "1,234", "0:00", "0.0s/it", "0it/s", "/s", "s/", "ms", "(MB)"),
    *(" per ", " took ", " in ", "step ", "tensor(", "()", "Config:", "args={"),
    "9" * 400,
]


def damaged(chance):
    text = chance.choice(SAMPLES)
    for _ in range(chance.randint(1, 12)):
        start = chance.randrange(len(text) + 1)
        other = chance.choice(SAMPLES)[chance.randrange(20) :][:30]
        text = text[:start] + chance.choice([*PIECES, other]) + text[start + chance.choice([0, 0, 1, 5]) :]
    return text


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_log_is_read_without_an_error_and_into_consistent_values(seed):
    chance = random.Random(seed)
    for _ in range(250):
        text = damaged(chance)
        printed = read_metrics([text.encode(), chance.randbytes(20)])
        assert printed.metrics.keys() == printed.series.keys(), text
        assert printed.metrics.keys().isdisjoint(printed.unread), text
        for name, value in values_of(printed).items():
            assert printed.metrics[name].origin, text
            assert metric_from_name(name, units_of(printed).get(name, "")).direction_reason, text
            assert not math.isfinite(value) or printed.series[name].count, text
        parse_value("".join(chance.choices(PIECES, k=3)))


@pytest.mark.parametrize("seed", range(4))
def test_a_step_line_reads_the_same_in_any_style(seed):
    chance = random.Random(seed)
    units = {"loss": "", "val loss": "", "lr": "", "grad_norm": "", "time": "ms", "mfu": "%", "speed": " tok/s"}
    for _ in range(100):
        form = chance.choice(["{:.4f}", "{:.3e}", "{:8.2f}", "{!r}"])
        values = {name: form.format(chance.lognormvariate(0, 3)) for name in chance.sample(sorted(units), 4)}
        mark, between = chance.choice([" ", ": ", "=", " = "]), chance.choice([" ", ", ", " | ", "\t", " - ", "; "])
        start = chance.choice(["iter 10: ", "step 10 | ", "Epoch 1/3 ", "2025-03-01 09:10:11,120 INFO step 10, "])
        line = start + between.join(f"{name}{mark}{text}{units[name]}" for name, text in values.items())
        printed = read_metrics([line.encode()])
        assert values_of(printed) == {name: float(text) for name, text in values.items()} | {
            alias: printed.metrics[name].value for alias, name in second_names(printed).items()
        }, line
        assert {name: units_of(printed).get(name, "") for name in values} == {
            name: units[name].strip() for name in values
        }


def test_one_endless_line_gives_every_value():
    for form in ("loss {}.5 ", "loss={}.5, ", '{{"loss":{}.5,"a":"b"}}'):
        printed = read_metrics(form.format(step).encode() for step in range(6000))
        assert sums(printed)["loss"] == (6000, 6000**2 / 2), form
