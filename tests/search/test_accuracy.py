"""A small seeded run of the accuracy benchmark. Its bounds allow for the small sample."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "benchmarks" / "accuracy.py"
NOISY = ["drop-2", "drop-5", "drop-drift", "flat-2", "flat-5", "flat-drift"]
ORDINARY = [*NOISY, "exact", "uneven-large", "two-unequal", "drop-5-misled", "exact-misled", "drop-5-at-0.9"]
MACHINES = ["two-of-four", "two-values", "crash", "first-run", "spells", "fork-server"]
HARD = ["jitter-0.5", *(name + kind for name in MACHINES for kind in ("", "-flat", "-compare", "-compare-flat"))]


@pytest.fixture(scope="module")
def results():
    command = [sys.executable, SCRIPT, "--searches", "20", "--json", "--rows", *ORDINARY, *HARD]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert not done.stderr
    return {result["row"]["name"]: result for result in json.loads(done.stdout)["rows"]}


def test_the_search_is_right_within_its_run_count(results):
    assert results.keys() == {*ORDINARY, *HARD}
    for name, result in results.items():
        row, score = result["row"], result["trainbisect"]
        assert score["wrong"] <= row["most_wrong"], name
        assert score["right"] >= (1 if name.startswith("exact") else 0.9), name
        assert row["most_runs"] is None or score["mean_runs"] <= 1.1 * row["most_runs"], name

    for peer in ("asv_find", "git_bisect"):  # they are right without noise, and blame someone when nothing changed
        assert results["exact"][peer]["right"] == 1
        assert results["flat-5"][peer]["wrong"] == 1
