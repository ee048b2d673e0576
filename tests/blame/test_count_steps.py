from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainbisect.blame import count_steps

EXPERIMENT = SimpleNamespace(observer=SimpleNamespace(say=lambda _text: None))


def located(counts_at, length, weights=None):
    asked = []
    revisions = [SimpleNamespace(label=at) for at in range(length + 1)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(count_steps, "_counts", lambda _, revision: asked.append(revision) or counts_at(revision.label))
        return count_steps.where_a_count_moves(EXPERIMENT, revisions, weights or [1.0] * length), len(asked)


@given(st.lists(st.sampled_from([1.0, 10.0, 200.0]), min_size=1, max_size=300), st.data())
def test_the_commit_of_the_largest_move_is_found_whatever_the_weights(weights, data):
    culprit = data.draw(st.integers(1, len(weights)))

    def counts_at(at):
        return {"operators": 10_000 + at, "host_reads": 30 if at >= culprit else 1}

    assert located(counts_at, len(weights), weights)[0] == culprit


def test_counts_that_hardly_move_cost_two_runs():
    assert located(lambda at: {"operators": 10_000 + at}, 50) == (None, 2)


def test_a_commit_that_cannot_be_counted_ends_the_look():
    assert located(lambda at: {"operators": 1 + at} if at in (0, 50) else {}, 50) == (None, 3)
