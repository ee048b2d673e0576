"""NetworkX's own asv suite and history, with a commit planted among its real ones."""

import os

import pytest

from tests.command_line import find, only_change
from tests.repos import Repo

pytestmark = pytest.mark.slow

NEWEST, LENGTH = "networkx-3.6.1", 40
FILE, ANCHOR = "networkx/classes/function.py", "    return graph._adj.keys() - graph._adj[node].keys() - {node}\n"
SLOWER = ANCHOR.replace("return", "_ =") + ANCHOR
BROKEN = ANCHOR.replace("{node}", "node")


def planted(folder, position, line):
    """The real commits up to NEWEST, with the planted one after `position` of them."""
    if "NETWORKX_REPO" not in os.environ:
        pytest.skip("set NETWORKX_REPO to a clone of networkx/networkx")
    repo = Repo(folder, date="2025-12-10")
    repo.git("fetch", "--quiet", f"--depth={LENGTH + 1}", os.environ["NETWORKX_REPO"], "tag", NEWEST)
    real = repo.git("rev-list", "--first-parent", "--reverse", NEWEST).split()
    commits = []
    for number, commit in enumerate(real):
        repo.git("read-tree", "--reset", "-u", commit)
        text = (folder / FILE).read_text()
        assert text.count(ANCHOR) == 1
        edit = {FILE: text.replace(ANCHOR, line)}
        commits.append(repo.commit(repo.git("log", "-1", "--format=%s", commit), edit if number > position else {}))
        if number == position:
            culprit = repo.commit("Tidy non_neighbors", edit)
    return repo, commits[0], culprit


@pytest.mark.parametrize(
    ("position", "line"), [(25, SLOWER), (0, SLOWER), (12, BROKEN)], ids=["slower", "first", "failing"]
)
def test_the_planted_commit_is_named(tmp_path, position, line):
    repo, good, culprit = planted(tmp_path / "networkx", position, line)
    # This module downloads a graph as it is imported.
    (repo.path / "benchmarks/benchmarks/benchmark_algorithms.py").unlink()
    answer = find(f"{good}..main", "--repo", repo, "--asv", "NonNeighbors.time_path_center")
    change = only_change(answer)
    print({key: answer[key] for key in ("measurements", "seconds")}, change["before"], change["after"])
    assert (change["revision"], change["kind"]) == (culprit, "regression")
    assert answer["workload"] == "benchmark_neighbors.NonNeighbors.time_path_center, num_nodes=1000"
