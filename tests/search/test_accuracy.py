"""A small seeded run of the accuracy benchmark. Its bounds allow for the small sample."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "benchmarks" / "accuracy.py"
NOISY = ["drop-2", "drop-5", "drop-10", "drop-drift", "flat-2", "flat-5", "flat-10", "flat-drift"]
ROWS = [*NOISY, "exact", "uneven-large", "two-unequal", "drop-5-misled", "exact-misled", "drop-5-at-0.9"]


@pytest.fixture(scope="module")
def results():
    command = [sys.executable, SCRIPT, "--searches", "20", "--json", "--rows", *ROWS]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert not done.stderr
    return {result["row"]["name"]: result for result in json.loads(done.stdout)["rows"]}


@pytest.mark.parametrize("name", ROWS)
def test_the_search_is_right_within_its_run_count(results, name):
    row, score = results[name]["row"], results[name]["trainbisect"]
    assert score["wrong"] <= row["most_wrong"]
    assert score["right"] >= (1 if name.startswith("exact") else 0.95)
    assert row["most_runs"] is None or score["mean_runs"] <= 1.1 * row["most_runs"]


@pytest.mark.parametrize("peer", ["asv_find", "git_bisect"])
def test_the_peers_are_right_without_noise_and_blame_someone_when_nothing_changed(results, peer):
    assert results["exact"][peer]["right"] == 1
    assert results["flat-5"][peer]["wrong"] == 1
