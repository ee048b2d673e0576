import math

import pytest

from trainbisect.workloads.logs.numbers import parse_value


@pytest.mark.parametrize(
    ("text", "value", "unit", "resolution"),
    [
        ("0.43 ms", 0.43, "ms", 0.01),
        (" 45.5%\n", 45.5, "%", 0.1),
        ("900M", 9e8, "", 1e6),
        ("1.8G", 1.8e9, "", 1e8),
        ("1,234.5", 1234.5, "", 0.1),
        ("-inf", -math.inf, "", None),
        ("'3e-4'", 3e-4, "", 1e-4),
        ("tensor(1.5)", 1.5, "", 0.1),
        ("9897/10000", 0.9897, "", 1e-4),
        ("2 min 5 s", 125, "s", 1),
        ("1 hour, 2 minutes and 5.5 seconds", 3725.5, "s", 0.1),
        ("1d 2h", 93600, "s", 3600),
        ("1h:02m:03s", 3723, "s", 1),
        ("1s 250ms", 1.25, "s", 0.001),
        ("0:02:05", 125, "s", 1),
        ("1.9 TFLOPS", 1.9, "TFLOPS", 0.1),
        ("12.5k tok/s", 12500, "tok/s", 100),
        ("812/s", 812, "/s", 1),
        ("30 tokens per second", 30, "tokens/second", 1),
        ("3 ms / step", 3, "ms/step", 1),
        ("7 tokens/s/GPU", 7, "tokens/s/GPU", 1),
    ],
)
def test_a_whole_text_gives_its_value_unit_and_last_digit(text, value, unit, resolution):
    number = parse_value(text)
    assert (number.value, number.unit, number.resolution) == (value, unit, pytest.approx(resolution))


def test_nan_is_a_number():
    assert math.isnan(parse_value("nan").value)


@pytest.mark.parametrize("text", ["", "fast", "None", "1,234", "1.2.3", "3 apples", "1 2", "2024-01-01", "3 s, 20 ms"])
def test_any_other_text_is_no_number(text):
    assert parse_value(text) is None
