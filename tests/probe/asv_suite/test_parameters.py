import itertools

import pytest

from trainbisect_probe.asv_suite.parameters import UnknownParameter, choose

NAMES, CHOICES = ["size", "kind"], [["10", "1000", "100"], ["'dense'", "'sparse'"]]


def test_combinations_are_numbered_as_asv_numbers_them():
    for number, values in enumerate(itertools.product(*CHOICES)):
        assert choose(NAMES, CHOICES, dict(zip(NAMES, values, strict=True)))[0] == number


def test_an_open_parameter_takes_its_largest_number_or_else_its_first_value():
    assert choose(NAMES, CHOICES, {}) == (2, [("size", "1000", False), ("kind", "'dense'", False)])


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("b", ["'a'", "'b'"]),
        ("1", ["'1'", "1"]),
        ("'1'", ["1", "'1'"]),
        ("a b", ["'ab'", "'a b'"]),
        ("(3,x)", ["(2, 'x')", "(3, 'x')"]),
        ("1e3", ["10", "1000"]),
        ("0.00001", ["0.1", "1e-05"]),
        ("100", ["np.int64(10)", "np.int64(100)"]),
        ("partial(<function g at 0x1f>)", ["partial(<function f at 0xa0>)", "partial(<function g at 0xb0>)"]),
        ("#2", ["<class 'a.A'>", "<class 'a.B'>"]),
    ],
)
def test_a_value_is_found_as_people_and_the_site_spell_it(typed, values):
    assert choose(["x"], [values], {"x": typed})[0] == 1


def test_a_parameter_may_be_named_by_its_position():
    assert choose(NAMES, CHOICES, {"param1": "10", "param2": "sparse"})[0] == 1


@pytest.mark.parametrize("given", [{"sise": "10"}, {"size": "11"}, {"size": "#0"}, {"size": "#4"}, {"kind": "None"}])
def test_what_the_benchmark_lacks_is_never_replaced_by_something_else(given):
    with pytest.raises(UnknownParameter) as refusal:
        choose(NAMES, CHOICES, given)
    assert refusal.value.name in given
