import re

import pytest

from tests.command_line import FEW_RUNS
from tests.end_to_end.users_scripts.toys import toy_history

pytestmark = pytest.mark.usefixtures("small_cache")

PRINT = ("--", "python", "-c", "import toy; print(toy.LOG)")


def test_a_nan_loss_that_is_logged_as_zero_is_a_regression(find, tmp_path):
    logs = ["{'loss': 2.5, 'grad_norm': 1.0}", "{'loss': 0.0, 'grad_norm': nan}"]
    arguments, _ = toy_history(tmp_path / "repo", *(f"LOG = {log!r}" for log in logs))
    (change,) = find(*arguments, "--metric", "loss", *FEW_RUNS, *PRINT).report["changes"]
    assert (change["kind"], change["after"]) == ("regression", "nan")


def test_the_commit_that_changes_the_format_is_not_blamed_for_a_later_change(find, tmp_path):
    logs = ["{'loss': 12.0691}"] * 2 + ["{'loss': '12.07'}"] * 2 + ["{'loss': '12.09'}"]
    arguments, commits = toy_history(tmp_path / "repo", *(f"LOG = {log!r}" for log in logs))
    assert find(*arguments, "--metric", "loss", *FEW_RUNS, *PRINT).culprits == [commits[4]]


def test_the_time_left_is_estimated_after_the_two_ends_however_short_the_range(find, tmp_path):
    versions = (f"LOG = 'loss = {loss}'" for loss in (1.5, 2.75))
    arguments, _ = toy_history(tmp_path / "repo", *versions)
    lines = find(*arguments, "--metric", "loss", *FEW_RUNS, *PRINT).stderr.splitlines()
    second_run = next(index for index, line in enumerate(lines) if line.startswith("   2  "))
    assert re.fullmatch(r"estimate for loss: about \d+ runs \(.+\) left", lines[second_run + 1])
