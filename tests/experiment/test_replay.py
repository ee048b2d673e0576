from datetime import datetime, timezone
from types import SimpleNamespace

import pytest

from trainbisect.experiment.replay import Replay
from trainbisect.values.measurement import Measurement, TimingGroup, observed
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.options import Options, RunOptions
from trainbisect.values.revision import Revision
from trainbisect.workloads.command.command import Command

GOOD, BAD = (Revision(name, datetime(2024, 1, 1, tzinfo=timezone.utc)) for name in ("good", "bad"))
DRAWN = ("good", "env")
CRASH = Failure(FailureKind.CRASH, "error")


@pytest.fixture
def begin(tmp_path):
    def begun(limit=10, fresh=False):
        workload = Command(("python",), tmp_path, ("loss",))
        replay = Replay(SimpleNamespace(name="toy"), workload, Options(run=RunOptions(fresh=fresh)))
        replay.begin((GOOD, BAD), limit)
        return replay

    return begun


def record(replay, call, *values, drawn=None):
    for value in values:
        metrics, failure = ({}, value) if value is CRASH else ({"loss": value}, None)
        replay.record(
            "", Measurement("bad", "env", observed(metrics), failure, 0, TimingGroup(call), drawn_against=drawn)
        )


def answers(replay, drawn=None):
    runs = list(iter(lambda: replay.take(BAD, "", drawn), None))
    assert all(run.drawn_against == drawn for run in runs)
    return [run.value("loss") for run in runs]


def test_only_an_interrupted_search_gets_its_seed_and_its_drawn_runs_back(begin, monkeypatch):
    monkeypatch.delenv("TRAINBISECT_SEED")
    first = begin()
    record(first, "a", 1)
    record(first, "a", 2, 3, drawn=DRAWN)
    resumed = begin()
    assert (resumed.seed, answers(resumed), answers(resumed, DRAWN)) == (first.seed, [1], [2, 3])
    resumed.finish(wanted_more=False)
    repeat = begin(limit=99)
    assert (answers(repeat, DRAWN), answers(repeat)) == ([], [1, 2, 3])
    assert len({first.seed, repeat.seed, begin(fresh=True).seed}) == 3


def test_a_fixed_seed_does_not_bring_back_a_finished_search_s_drawn_runs(begin, monkeypatch):
    monkeypatch.setenv("TRAINBISECT_SEED", "7")
    first = begin()
    record(first, "a", 1, drawn=DRAWN)
    first.finish(wanted_more=False)
    repeat = begin()
    assert (repeat.seed, answers(repeat, DRAWN)) == ("7", [])


@pytest.mark.parametrize(("limit", "expected"), [(10, []), (11, [1])])
def test_a_search_that_wanted_more_runs_goes_on_only_when_it_is_given_more(begin, limit, expected):
    first = begin()
    record(first, "a", 1, drawn=DRAWN)
    first.finish(wanted_more=True)
    assert answers(begin(limit), DRAWN) == expected


def test_the_failures_that_a_call_ended_in_are_never_replayed(begin):
    record(begin(), "a", 1, CRASH, 2, CRASH, CRASH)
    record(begin(), "b", 3)
    last = begin()
    assert answers(last) == [1, CRASH, 2, 3]
    last.finish(wanted_more=False)
    assert answers(begin()) == [1, 2, 3]
