import math

import pytest

from trainbisect.commands.repro.judging import shows_the_change
from trainbisect.values.change import ChangeKind
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.records.search import Change

CRASH = Failure(FailureKind.CRASH, "ValueError: no N in PATH")


@pytest.mark.parametrize(
    ("values", "good", "bad", "shown"),
    [
        ((100, 1000), "time = 120 ms", "time = 0.9 s", True),
        ((100, 1000), "time = 100 ms", "time = 120 ms", False),
        ((100, 1000), "time = 900 ms", "time = 100 ms", False),
        ((100, 1000), "time = 100 ms", "failed: exit status 1", False),
        ((100, 1000), "no time", "time = 1000 ms", False),
        ((0, -2), "loss = 0", "loss = -2", True),
        ((1, math.nan), "loss = 1", "loss = nan", True),
        ((1, math.nan), "loss = nan", "loss = nan", False),
        ((1, CRASH), "wall_seconds = 2 s", "failed: ValueError: no 3 in /tmp/a", True),
        ((1, CRASH), "wall_seconds = 2 s", "failed: ModuleNotFoundError: No module named 'a'", False),
        ((1, CRASH), "failed: ValueError: no 3 in /tmp/a", "failed: ValueError: no 3 in /tmp/a", False),
    ],
)
def test_only_the_change_that_the_search_found_counts(values, good, bad, shown):
    change = Change("time", ChangeKind.REGRESSION, *values, None, (), 0.99)
    assert shows_the_change([f"good (1.0): {good}", f"bad (1.1): {bad}"], change, "ms") is shown
