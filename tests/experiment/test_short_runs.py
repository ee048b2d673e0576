import statistics

import pytest

from trainbisect.experiment.short_runs import steps_that_answer
from trainbisect.values.measurement import Measurement, Observation, observed


def run(steps):
    return Measurement("", "", {"step_seconds": Observation(statistics.median(steps), samples=tuple(steps))})


def test_a_threefold_step_needs_six_steps_after_the_warm_up():
    assert steps_that_answer([run([1.0] * 25), run([3.0] * 25)], "step_seconds") == 11


@pytest.mark.parametrize(
    "bad",
    [[1.2] * 25, [1.0] * 8 + [3.0] * 17, [2.0] * 8 + [3.0] * 17, [3.0] * 9, [0.0] * 25],
    ids=["small", "late", "growing", "short already", "zero"],
)
def test_runs_stay_whole_unless_their_first_steps_tell_all(bad):
    assert steps_that_answer([run([1.0] * 25), run(bad)], "step_seconds") is None


def test_a_printed_time_has_no_steps_to_go_by():
    ends = [Measurement("", "", observed({"step_ms": value})) for value in (1.0, 3.0)]
    assert steps_that_answer(ends, "step_ms") is None
