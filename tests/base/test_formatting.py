import pytest

from trainbisect.base.formatting import confidence_text, duration_text, size_text


@pytest.mark.parametrize(
    ("seconds", "text"), [(-1, "0 s"), (42.4, "42 s"), (600, "10 min"), (7200, "2.0 h"), (103 * 86400, "103 days")]
)
def test_a_duration_is_given_in_the_unit_that_suits_it(seconds, text):
    assert duration_text(seconds) == text


@pytest.mark.parametrize(("size", "text"), [(0, "0.0 MiB"), (3 * 2**19, "1.5 MiB"), (5 * 2**30, "5.0 GiB")])
def test_sizes_are_in_binary_units(size, text):
    assert size_text(size) == text


def test_confidence_is_never_rounded_up():
    assert [confidence_text(each) for each in (0.99, 0.98999, 1.0)] == ["99%", "98.9%", "99.9%"]
