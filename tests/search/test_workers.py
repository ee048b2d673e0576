"""The search with several workers, on simulated hosts."""

import math
import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainbisect.search.locate import locate
from trainbisect.search.types import Reading, Settings
from trainbisect.values.budget import OUT_OF_RUNS
from trainbisect.values.measurement import TimingGroup, WorkerId
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.records.search import Verdict

CRASH = Failure(FailureKind.CRASH, "ValueError")


class Hosts:
    """One worker on each of these hosts. `value` takes the host and the position."""

    why_no_more = OUT_OF_RUNS

    def __init__(self, hosts, value):
        self.all = [WorkerId(host, f"GPU {number}", number) for number, host in enumerate(hosts)]
        self.value = value
        self.rounds = []
        self.said = []
        self._runs = Counter()

    def workers(self, timed):
        return self.all

    def measure(self, requests):
        assert len({request.worker for request in requests}) == len(requests)
        self._runs.update(request.worker for request in requests)
        readings = [
            Reading(at, self.value(worker.host, at), TimingGroup("call", worker), self._runs[worker], against)
            for worker, at, against, _ in requests
        ]
        self.rounds.append(readings)
        return readings

    def tell(self, progress):
        pass

    def say(self, message):
        self.said.append(message)

    def locate(self, length, prior=None, **options):
        return locate(length, self, Settings(**options), (), prior)

    def workers_at(self, position):
        return {each.group.worker for made in self.rounds for each in made if each.position == position}


def blamed(finding):
    return [step.suspects[0] for step in finding.steps if step.settled and len(step.suspects) == 1]


@given(st.integers(1, 16), st.integers(1, 3), st.integers(1, 300), st.data())
def test_exact_steps_are_found_and_one_worker_sees_both_sides(workers, hosts, length, data):
    culprits = sorted(data.draw(st.sets(st.integers(1, length), max_size=3)))
    cluster = Hosts([f"h{n % hosts}" for n in range(workers)], lambda _, at: 1.234 + sum(at >= c for c in culprits) / 7)
    assert blamed(cluster.locate(length)) == culprits
    assert all(cluster.workers_at(culprit - 1) & cluster.workers_at(culprit) for culprit in culprits)


@given(st.integers(1, 1000))
def test_four_workers_cut_a_thousand_commits_in_five_rounds(culprit):
    cluster = Hosts("aaaa", lambda _, at: 1.0 if at < culprit else 2.5)
    ends = [
        Reading(at, cluster.value("a", at), TimingGroup("call", worker))
        for worker, at in zip(cluster.all, (0, 1000, 1000, 0), strict=True)
    ]
    assert blamed(locate(1000, cluster, Settings(), ends)) == [culprit]
    assert len(cluster.rounds) <= 5 + 3  # seven drawn runs confirm it, and one worker must have seen both sides


def test_a_prior_draws_the_first_round_to_where_it_points():
    cluster = Hosts("aaaa", lambda _, at: 1.0 if at < 905 else 2.5)
    assert blamed(cluster.locate(1000, [1000.0 if 900 <= n < 910 else 1.0 for n in range(1000)])) == [905]
    first_cuts = next(made for made in cluster.rounds if len(made) == 4)
    assert sum(900 <= each.position <= 910 for each in first_cuts) >= 2


@given(st.integers(2, 8), st.integers(0, 200), st.integers(0, 200), st.none() | st.integers(1, 200))
def test_a_host_with_other_digits_in_any_stretch_gets_no_commit_blamed(workers, start, end, culprit):
    def value(host, at):
        return 1.2345 + (culprit is not None and at >= culprit) + 0.001 * (host == "b" and start <= at <= end)

    finding = Hosts("abababab"[:workers], value).locate(200)
    # A step that one host shows by itself, on both sides, is that commit's doing.
    assert set(blamed(finding)) <= {culprit, start, end + 1}
    assert culprit is None or culprit in blamed(finding)


def test_a_host_on_which_everything_crashes_is_left_out():
    cluster = Hosts("abab", lambda host, at: CRASH if host == "b" or at >= 77 else 1.5)
    assert blamed(cluster.locate(200, noisy=True)) == [77]
    assert "b gives other values than a" in cluster.said[0]


@given(st.integers(2, 8), st.integers(20, 80))
def test_broken_revisions_leave_all_their_suspects(workers, culprit):
    cluster = Hosts("a" * workers, lambda _, at: CRASH if 45 <= at < 55 else 1.0 if at < culprit else 2.5)
    (step,) = cluster.locate(100).steps
    assert step.suspects == (tuple(range(45, 56)) if 45 <= culprit <= 55 else (culprit,))


@pytest.mark.parametrize("noisy", [True, None])
@pytest.mark.parametrize("culprit", [None, 1, 83, 200])
def test_noisy_hosts_of_different_speeds_find_the_step_and_nothing_else(culprit, noisy):
    noise = random.Random(culprit or 0)

    def value(host, at):
        speed = {"a": 100, "b": 70, "c": 130}[host]
        return speed * (0.8 if culprit and at >= culprit else 1) * math.exp(noise.gauss(0, 0.02))

    cluster = Hosts("abca", value)
    finding = cluster.locate(200, noisy=noisy)
    assert finding.verdict is (Verdict.FOUND if culprit else Verdict.NO_CHANGE)
    assert blamed(finding) == ([culprit] if culprit else [])
    assert not cluster.said
    assert any(len(made) == 4 for made in cluster.rounds)


@settings(max_examples=20)
@given(st.integers(0, 40), st.sampled_from([True, None]))
def test_the_budget_holds(budget, noisy):
    cluster = Hosts("aabbccdd", lambda _, at: 1.01 if at < 613 else 2.53)
    assert set(blamed(cluster.locate(1000, max_measurements=budget, noisy=noisy))) <= {613}
    assert sum(map(len, cluster.rounds)) <= budget
