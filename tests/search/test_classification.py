import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.search.benches import CRASH, Bench, levels
from trainbisect.search.classification import MOST_READINGS, Classification, classify


@pytest.mark.parametrize(
    ("values", "good", "bad", "classification"),
    [
        ([3.01702], 3.017, 12.069, Classification.GOOD),
        ([1.0], 65536, 1, Classification.BAD),
        ([4.0], 0, 4, Classification.BAD),
        ([3100.0], 0.2, 3900, Classification.BAD),
        ([math.nan], 0.688, math.nan, Classification.BAD),
        ([0.7], 0.688, math.nan, Classification.GOOD),
        ([math.inf], 0.688, math.nan, Classification.NEITHER),
        ([math.nan], 1, 2, Classification.NEITHER),
        ([CRASH], 1, 2, Classification.NEITHER),
        ([1.0], 1, 1, Classification.NEITHER),
        ([98.0], 100, 90, Classification.UNSURE),
        ([95.0] * 3, 100, 90, Classification.NEITHER),
        ([1.724] * 3, 3.017, 5, Classification.GOOD),
    ],
)
def test_readings_resemble_the_value_that_they_are_clearly_near(values, good, bad, classification):
    assert classify(values, good, bad) is classification


def test_noise_leads_to_more_runs_and_hardly_ever_to_the_wrong_answer():
    answers = []
    for seed in range(200):
        bench, values = Bench(levels(100.0), 0.03, seed), []
        while (answer := classify(values, 100, 90)) is Classification.UNSURE:
            values.append(bench(0).value)
        answers.append(answer)
    assert answers.count(Classification.GOOD) >= 190
    assert Classification.BAD not in answers


numbers = st.floats(-1e100, 1e100) | st.sampled_from([math.nan, math.inf])


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(numbers, min_size=MOST_READINGS, max_size=MOST_READINGS + 2), numbers, numbers)
def test_it_never_asks_for_runs_without_end(values, good, bad):
    assert classify(values, good, bad) is not Classification.UNSURE
