import pytest

from tests.in_process import InProcess
from tests.repos import Repo
from trainbisect.history.git.commits import GitHistory


@pytest.fixture
def searched(tmp_path):
    """Searches commits that each give a text and a value. Returns the changes, the runs and the commits."""

    def search(name, edits, limit=1000):
        repo, values = Repo(tmp_path / name), {}
        for text, value, more in edits:
            commits = [repo.commit("Edit", {"code.py": text}), *(repo.filler(more) if more else ())]
            values |= dict.fromkeys(commits, value)
        history = GitHistory(str(repo), tmp_path / "cache")
        call = InProcess(
            lambda at, _: {"loss": values[at.id]}, "loss", seed="", history=history, max_measurements=limit
        )
        return call.find(repo.head, next(iter(values))).changes, len(call.measurements), list(values)

    return search


GOOD, BAD = ("x = 1\n\n\ny = 1\n", 1.0, 2), ("x = 2\n\n\ny = 1\n", 2.0, 12)
HALVINGS = 16  # both ends, a repeat of one, four runs between them, the proof and its two cold runs


def test_only_an_edit_of_the_culprit_s_own_lines_costs_a_run(searched):
    _, elsewhere, _ = searched("elsewhere", [GOOD, BAD, ("x = 2\n\n\ny = 1.0\n", 2.0, 1)])
    (change,), there, commits = searched("there", [GOOD, BAD, ("x = 2.0\n\n\ny = 1\n", 2.0, 1)])
    assert (elsewhere, there) == (HALVINGS, HALVINGS + 1)
    assert (change.culprit.id, change.notes) == (commits[3], ())


def test_among_many_edits_of_its_lines_the_revert_is_tried_first(searched):
    edits = [(f"x = 2  # {number}\n\n\ny = 1\n", 2.0, 0) for number in range(10)]
    (change,), _, commits = searched("many", [GOOD, BAD, *edits, (*GOOD[:2], 0), (*BAD[:2], 1)])
    assert change.culprit.id == commits[-2]


def test_nobody_is_blamed_if_the_runs_end_before_a_possible_revert_is_checked(searched):
    (change,), _, commits = searched("short", [GOOD, BAD, (*GOOD[:2], 0), (*BAD[:2], 1)], limit=HALVINGS)
    assert change.culprit is None
    assert {commits[3], commits[-2]} <= {suspect.id for suspect in change.suspects}


def test_a_fix_that_overshoots_is_a_change_of_its_own(searched):
    changes, _, _ = searched("over", [GOOD, BAD, ("x = 0.9\n\n\ny = 1\n", 0.9, 1)])
    assert [change.values for change in changes] == [(1, 2), (2, 0.9)]
