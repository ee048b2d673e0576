import pytest

from tests.in_process import InProcess, commits
from trainbisect.commands.sweep.reference import References
from trainbisect.runner.turns import CannotTakeTurns
from trainbisect.store.asv.writer import StoredSpeeds
from trainbisect.values.measurement import SAMPLE_RATE, Environment, Observation
from trainbisect.values.results import BesideReference, Conditions

pytestmark = pytest.mark.usefixtures("no_writes")

COMMITS = commits(9)


def stored(at, value, reference=None, packages=None, data=None):
    beside = None if reference is None else BesideReference(str(reference), {}, {})
    conditions = Conditions(Environment("any", "3", packages or {}), data=data, beside=beside)
    return StoredSpeeds(COMMITS[at], {SAMPLE_RATE: value}, conditions)


def tonight(*results, can_pair=True):
    """The host makes 10 samples a second, and the newest commit, which is measured, half of that."""

    def run(revision, launcher=None):
        return {SAMPLE_RATE: Observation(5.0 if revision == COMMITS[-1] else 10.0, paced=True)}

    def pair(first, second):
        if not can_pair:
            raise CannotTakeTurns("no room")
        return run(first), run(second)

    experiment = InProcess(run, SAMPLE_RATE, seed="", pair=pair).experiment
    alone, references = experiment.measure(COMMITS[-1]), References(experiment, lambda revision: experiment)
    run, beside = references.levelled(COMMITS[-1], alone, experiment.executor.lead, lambda: results, [SAMPLE_RATE])
    return run.value(SAMPLE_RATE), beside and int(beside.reference)


def test_the_first_result_is_its_own_reference():
    assert tonight() == (5, 9)


def test_later_nights_keep_the_reference_and_its_level():
    assert tonight(stored(0, 100, 0), *(stored(at, 90, 0) for at in range(1, 8))) == (pytest.approx(50), 0)


def test_raw_results_go_on_from_a_usual_one():
    assert tonight(stored(0, 100), stored(1, 200), stored(2, 60)) == (pytest.approx(50), 0)


@pytest.mark.parametrize("then", [{"packages": {"torch": "1"}}, {"data": "other"}])
def test_a_change_of_libraries_or_data_does_not_cancel_out(then):
    assert tonight(stored(0, 100, 0, **then), stored(1, 80, 0)) == (pytest.approx(40), 1)
    assert tonight(stored(0, 100, 0, **then)) == (5, 9)


def test_the_level_is_kept_where_no_pair_can_be_made():
    assert tonight(stored(0, 100, 0), can_pair=False) == (pytest.approx(50), 0)


def test_a_series_that_can_have_no_pairs_stays_raw(monkeypatch):
    monkeypatch.setenv("TRAINBISECT_ALLOW_WRITE", "out")
    assert tonight(stored(0, 100)) == (5, None)
    assert tonight(stored(0, 100, 0)) == (pytest.approx(50), 0)
