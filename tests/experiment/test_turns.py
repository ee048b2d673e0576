"""Gates and searches on a simulated machine whose pace varies twofold between runs, and by 1% within a pair."""

import math
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.in_process import InProcess, culprits
from trainbisect.base.errors import SetupError
from trainbisect.experiment.levels import Levels
from trainbisect.runner.turns import CannotTakeTurns
from trainbisect.values.change import Outcome
from trainbisect.values.measurement import SAMPLE_RATE, Measurement, Observation, Partner
from trainbisect.values.metric import is_number, metric_from_name

pytestmark = pytest.mark.usefixtures("no_writes")


def on_a_noisy_machine(seed, speed_of, first_place=1.0, pairs_that_work=math.inf, journal=False, **verdict):
    chance, made = random.Random(seed), []

    def run(revision, launcher, pace=None):
        pace = (pace or chance.uniform(80, 115)) * chance.lognormvariate(0, 0.007)
        return {SAMPLE_RATE: Observation(pace * speed_of(int(revision.id)), paced=True)}

    def pair(first, second):
        made.append(pace := chance.uniform(60, 120))
        if len(made) > pairs_that_work:
            raise CannotTakeTurns("the port is taken")
        return run(first, None, pace * first_place), run(second, None, pace)

    return InProcess(run, SAMPLE_RATE, seed=None if journal else str(seed), pair=pair, **verdict)


def gate(tool, tolerance):
    return tool.compare(replace(metric_from_name(SAMPLE_RATE), tolerance=tolerance))[0]


@pytest.mark.parametrize("seed", range(5))
def test_six_percent_fail_a_gate_of_three(seed):
    result = gate(on_a_noisy_machine(seed, lambda at: 1 - 0.06 * at), 0.03)
    assert (result.outcome, result.change) == (Outcome.WORSE, pytest.approx(-0.06, abs=0.015))


@pytest.mark.parametrize("seed", range(5))
def test_a_default_gate_passes_within_a_dozen_pairs(seed):
    tool = on_a_noisy_machine(seed, lambda at: 1)
    result = gate(tool, 0.1)
    assert (result.outcome, result.is_proved_worse) == (Outcome.SAME, False)
    assert sum(run.partner is not None for run in tool.measurements) <= 12


def test_a_pass_names_the_smaller_slowdown_that_it_proved():
    result = gate(on_a_noisy_machine(0, lambda at: 1 - 0.05 * at), 0.1)
    assert (result.outcome, result.is_proved_worse) == (Outcome.SAME, True)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("first_place", [0.9, 1.1])
def test_a_quicker_place_is_never_taken_for_a_slower_revision(seed, first_place):
    tool = on_a_noisy_machine(seed, lambda at: 1, first_place, max_measurements=40)
    assert gate(tool, 0.03).outcome is not Outcome.WORSE


@pytest.mark.parametrize("pairs_that_work", [0, 4])
def test_a_gate_goes_on_in_a_row_and_says_so(pairs_that_work):
    tool = on_a_noisy_machine(0, lambda at: 1 - 0.6 * at, pairs_that_work=pairs_that_work)
    assert gate(tool, 0.1).outcome is Outcome.WORSE
    assert "the port is taken" in " ".join(tool.experiment.notes)
    assert not any(run.failure for run in tool.measurements)


def test_the_ends_own_runs_count_once_no_pair_can_be_made():
    result = gate(on_a_noisy_machine(0, lambda at: 1, pairs_that_work=0, max_measurements=3), 0.1)
    assert (result.outcome, is_number(result.base), is_number(result.head)) == (Outcome.UNCLEAR, True, True)


def test_a_partner_that_cannot_be_set_up_is_not_held_against_the_other_revision():
    def missing(revision):
        raise SetupError("its tree is gone", next_step="fetch it")

    tool = on_a_noisy_machine(4, lambda at: 0.75 if at >= 9 else 1)
    tool.experiment.executor.lead.partner_source = missing
    assert culprits(tool.find(20)) == [9]
    assert "its tree is gone" in " ".join(tool.experiment.notes)


@pytest.mark.parametrize(("seed", "culprit"), [*enumerate([1, 77, 140, 200])])
def test_five_percent_are_found_among_200_commits(seed, culprit):
    tool = on_a_noisy_machine(seed, lambda at: 0.95 if at >= culprit else 1)
    assert culprits(tool.find(200)) == [culprit]


def test_a_first_run_that_was_slow_by_chance_does_not_keep_a_search_in_a_row():
    stalls = iter([1, 0.4])
    tool = on_a_noisy_machine(0, lambda at: next(stalls, 1) * (0.95 if at >= 9 else 1), built_in=True)
    assert culprits(tool.find(20)) == [9]
    assert sum(run.partner is None for run in tool.measurements) < 15


@pytest.mark.parametrize("pairs_that_work", [math.inf, 6])
def test_a_repeated_search_gets_its_pairs_and_their_obstacle_from_the_journal(pairs_that_work):
    def speed_of(at):
        return 0.75 if at >= 9 else 1

    first = on_a_noisy_machine(4, speed_of, pairs_that_work=pairs_that_work, journal=True)
    assert culprits(first.find(20)) == [9]
    second = on_a_noisy_machine(1, speed_of, journal=True)
    assert culprits(second.find(20)) == [9]
    assert any(run.partner for run in first.measurements)
    assert second.measurements == first.measurements


speeds = st.floats(1e-3, 1e6)


@given(st.lists(st.tuples(speeds, st.booleans()), min_size=1, max_size=8), st.floats(0.1, 10))
def test_the_machine_s_pace_leaves_no_trace_in_levelled_speeds(pairs, ratio):
    levels, values = Levels(), {}
    for pace, is_swapped in pairs:
        (own, own_speed), (other, other_speed) = sorted([("a", pace), ("b", pace * ratio)], reverse=is_swapped)
        partner = Partner(other, "", False, {"speed": (own_speed, other_speed)})
        run = levels.levelled(Measurement(own, "", {"speed": Observation(own_speed)}, partner=partner))
        assert run.value("speed") == pytest.approx(values.setdefault(own, run.value("speed")))
        values.setdefault(other, run.partner.mirrored.get("speed"))
    assert values["b"] / values["a"] == pytest.approx(ratio)
