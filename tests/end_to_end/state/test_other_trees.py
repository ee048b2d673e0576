"""The command reads a file that the range changes, from a working tree where no revision reaches it."""

import pytest

from tests.command_line import assert_refused, find, trainbisect
from tests.repos import Repo
from tests.toys import SCRIPT

WORSE = SCRIPT.replace("toy.VALUE", "toy.VALUE * 7")
TRAIN = ("--metric", "loss", "--", "python", "train.py")


def assert_in_doubt(toy, name, cwd):
    assert f"{{source}}/{name}" in find(*toy.range, *TRAIN, cwd=cwd, status=3)["metrics"][0]["reason"]


def test_a_config_that_the_range_adds_is_never_called_no_change(toy):
    toy.start = toy.commit(
        "Add the script", {"train.py": "import glob\n[open(f) for f in glob.glob('*.yaml')]\n" + SCRIPT}
    )
    toy.commit("Add a config", {"config.yaml": "rate: 7"})
    assert_in_doubt(toy, "config.yaml", toy.path)
    assert trainbisect("compare", toy.start, "main", "--repo", ".", *TRAIN, cwd=toy.path).returncode == 3


@pytest.mark.parametrize("when", ["in the range", "after it"])
def test_nor_is_a_script_that_was_moved(toy, when):
    toy.start = toy.commit("Add the script", {"old/run.py": SCRIPT})
    toy.commit("Edit it", {"old/run.py": WORSE})
    toy.branch("later")
    toy.switch("main" if when == "in the range" else "later")
    toy.commit("Move it", {"old/run.py": None, "train.py": WORSE})
    assert_in_doubt(toy, "train.py" if when == "in the range" else "old/run.py", toy.path)


@pytest.mark.parametrize("make", [("worktree", "add", "--detach"), ("clone", ".")], ids=["worktree", "clone"])
def test_nor_is_a_script_in_another_working_tree_which_check_refuses(toy, tmp_path, make):
    toy.start = toy.commit("Add the script", {"train.py": SCRIPT})
    other = tmp_path / "other"
    toy.git(*make, other)
    toy.commit("Edit it", {"train.py": WORSE})
    assert_in_doubt(toy, "train.py", other)
    done = trainbisect("check", "--like", "1", "--unlike", "7", "--repo", toy.path, *TRAIN, cwd=other)
    assert_refused(done, "{source}/train.py", status=128)


def test_nor_is_a_script_in_a_submodule(toy):
    recipes = Repo(toy.path / "recipes")
    recipes.commit("Add the script", {"train.py": SCRIPT})
    toy.start = toy.commit("Add the recipes")
    recipes.commit("Edit it", {"train.py": WORSE})
    toy.commit("Update the recipes")
    assert_in_doubt(toy, "recipes/train.py", recipes.path)


def test_a_script_in_an_unrelated_repository_is_held_fixed(toy, desk):
    toy.commit("Add a script", {"train.py": WORSE})
    Repo(desk).commit("Add mine", {"train.py": SCRIPT})
    find(*toy.range, *TRAIN, status=1)


def test_check_stops_git_bisect_where_the_range_edits_the_script(toy):
    toy.start = toy.commit("Add the script", {"train.py": SCRIPT})
    harmless = toy.value(1.01)
    toy.commit("Edit it", {"train.py": WORSE})
    toy.git("checkout", harmless)
    done = trainbisect("check", "--like", toy.start, "--unlike", "main", *TRAIN, cwd=toy.path)
    assert_refused(done, "{source}/train.py", status=128)
