import pytest

from tests.end_to_end.users_scripts.toys import toy_history

pytestmark = pytest.mark.usefixtures("small_cache", "writable")

SCRIPT = """
import random, sys, toy
print(sys.argv[1], file=open(sys.argv[2], "a"))
print("loss =", toy.LEVEL + random.Random(f"{toy.ORDER} {sys.argv[1]}").gauss(0, 0.06))
"""


def versions(*pairs):
    return [f"LEVEL, ORDER = {pair}" for pair in pairs]


def search(find, arguments, seeds, seed="{seed}", *options):
    command = ("python", "train.py", seed, seeds)
    return find(*arguments, *options, "--metric", "loss", "--", *command, files={"train.py": SCRIPT})


def test_a_harmless_reshuffle_is_blamed_with_one_seed_and_not_with_many(find, tmp_path):
    arguments, commits = toy_history(tmp_path / "repo", *versions((3, 0), (3, 1), (3, 1)))
    assert search(find, arguments, tmp_path / "seeds", "1").culprits == [commits[1]]
    assert search(find, arguments, tmp_path / "seeds").report["verdict"] == "no-change"


@pytest.mark.slow
def test_a_resumed_search_finds_a_real_change_with_the_seeds_of_an_unbroken_one(find, tmp_path, monkeypatch):
    arguments, commits = toy_history(tmp_path / "repo", *versions((3, 0), (3, 1), (3, 1), (4, 1), (4, 2)))
    unbroken = search(find, arguments, tmp_path / "unbroken")
    assert search(find, arguments, tmp_path / "resumed", "{seed}", "--max-measurements", 5).code == 3
    resumed = search(find, arguments, tmp_path / "resumed")
    assert unbroken.culprits == resumed.culprits == [commits[3]]
    assert resumed.report["reused"] == 5
    seeds = (tmp_path / "resumed").read_text().split()
    assert seeds[:8] == (tmp_path / "unbroken").read_text().split()[:8]
    assert len(set(seeds)) == len(seeds)
