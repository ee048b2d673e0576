import random

from tests.blame.graphs import Graph
from tests.in_process import InProcess
from tests.repos import Repo
from trainbisect.history.git.commits import GitHistory
from trainbisect.values.change import ChangeKind

GRAPHS = 40


def test_the_culprits_in_drawn_graphs_are_those_that_brute_force_finds(tmp_path):
    repo, settled = Repo(tmp_path / "repo"), []
    history = GitHistory(str(repo), tmp_path / "cache")
    for seed in range(GRAPHS):
        draw = random.Random(seed)
        graph = Graph(draw, draw.randint(8, 36))
        values = [commit.value for commit in graph.commits]
        if not (better := [each for each in sorted(graph.ancestors(graph.bad)) if values[each] < values[graph.bad]]):
            continue
        good, hashes = draw.choice(better), graph.write(repo)
        changes = _search(history, dict(zip(hashes, values, strict=True)), hashes[good], hashes[graph.bad])

        in_range = graph.ancestors(graph.bad) - graph.ancestors(good)
        assert {hashes.index(suspect.id) for change in changes for suspect in change.suspects} <= in_range, seed
        regressions = [change for change in changes if change.kind is ChangeKind.REGRESSION]
        blamed = {hashes.index(change.culprit.id) for change in regressions if change.culprit}
        assert blamed <= _guilty(graph, in_range), seed
        settled.append(all(change.culprit for change in changes))
        assert blamed or not settled[-1], seed
    assert sum(settled) >= 0.8 * GRAPHS


def _search(history, values, good, bad):
    return InProcess(lambda at, _: {"loss": values[at.id]}, "loss", seed="", history=history).find(bad, good).changes


def _guilty(graph, in_range):
    """Follows each fault of the bad end back, to the commits that wrote it and the merges that undid its revert."""
    guilty = set()
    for at, fault in enumerate(graph.commits[graph.bad].settings):
        carriers = [graph.bad] if fault.factor > 1 else []
        for number in carriers:
            commit = graph.commits[number]
            having = [each for each in commit.parents if graph.commits[each].settings[at].factor == fault.factor]
            rid_of_it = any(
                commit.settings[at].author in graph.ancestors(each) for each in {*commit.parents} - {*having}
            )
            if rid_of_it or not having:
                guilty.add(number)
            carriers += [each for each in having if each not in carriers]
    return guilty & in_range
