import math

import pytest

from tests.observations import values_of
from trainbisect.values.measurement import Measurement
from trainbisect.workloads.alignment.units import FirstUnit
from trainbisect.workloads.logs.reader import read_metrics


def last_of(*texts):
    """The last of some runs, each of which prints one value, as a search sees it."""
    units = FirstUnit()
    for text in texts:
        printed = read_metrics([f"x: {text}".encode()])
        run = units.converted(Measurement("", "", printed.metrics))
    return run


@pytest.mark.parametrize(
    ("first", "then", "value", "unit", "resolution"),
    [
        ("900 ms", "1.8 seconds", 1800, "ms", 100),
        ("1100ms", "1.1s", 1100, "ms", 100),
        ("59 s", "2 min 5 s", 125, "s", 1),
        ("2 minutes", "0:01:30", 1.5, "minutes", 1 / 60),
        ("900M", "1.8G", 1.8e9, None, 1e8),
        ("950", "1.1 k", 1100, None, 100),
        ("950 GFLOPS", "1.9 TFLOPS", 1900, "GFLOPS", 100),
        ("950 GFLOP/s", "1.9 tflops", 1900, "GFLOP/s", 100),
        ("512 MiB", "1.5GiB", 1536, "MiB", 102.4),
        ("3.0it/s", "2.0s/it", 0.5, "it/s", 0.025),
        ("10 tok/s", "1.2k tokens per minute", 20, "tok/s", 100 / 60),
        ("900 ms", "2 s/step", 2000, "ms", 1000),
    ],
)
def test_a_value_and_its_last_digit_are_given_in_the_first_unit(first, then, value, unit, resolution):
    run = last_of(first, then)
    assert (run.value("x"), run.unit("x") or None, run.metrics["x"].resolution) == (
        value,
        unit,
        pytest.approx(resolution),
    )


@pytest.mark.parametrize(
    ("first", "then", "message"),
    [
        ("0.91", "45.5%", "without a unit in one run and in % in another"),
        ("900 MB", "1.8 GB", "in MB in one run and in GB in another"),
        ("900M", "1.3B", "without a unit in one run and in B in another"),
        ("59s", "2m", "in s in one run and in m in another"),
        ("1.2 s", "1200", "in s in one run and without a unit in another"),
        ("9 it/s", "900 tok/s", "in it/s in one run and in tok/s in another"),
        ("9 GFLOPS", "9 GFLOPs", "in GFLOPS in one run and in GFLOPs in another"),
    ],
)
def test_units_that_take_a_guess_to_convert_get_a_message(first, then, message):
    run = last_of(first, then)
    assert (run.metrics, run.unread) == ({}, {"x": f"x is printed {message}"})


def test_nan_and_zero_need_no_unit():
    assert math.isnan(last_of("5 ms", "nan").value("x"))
    assert values_of(last_of("nan", "0", "5 ms")) == {"x": 5}
