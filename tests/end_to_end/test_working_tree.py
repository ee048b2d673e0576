"""The user runs the tool inside the repository that is searched, whose working tree is at the bad end."""

import pytest

from tests.command_line import FEW_RUNS, assert_refused, find, only_change, trainbisect
from tests.toys import SCRIPT


@pytest.fixture
def here(toy, monkeypatch):
    monkeypatch.chdir(toy.path)
    toy.start = toy.commit("Add the script", {"train.py": SCRIPT})
    return toy


def train(script="train.py"):
    return (*FEW_RUNS, "--metric", "loss", "--", "python", script)


def test_a_module_that_a_revision_lacks_is_not_taken_from_the_working_tree(here):
    here.start = here.commit("Import it", {"train.py": "import toy, later\nprint('loss =', later.VALUE)"})
    here.commit("Add it", {"later.py": "VALUE = 1.5"})
    assert_refused(trainbisect("find", *here.range, *train()), "no module later yet")


def test_a_head_that_deletes_a_module_in_use_is_broken(here):
    base = here.commit("Use it", {"old.py": "", "toy/__init__.py": "import old\nVALUE = 1.5"})
    here.commit("Delete it", {"old.py": None})
    here.git("checkout", base)
    assert trainbisect("compare", base, "main", "--repo", ".", *train()).returncode == 1


def test_a_shell_script_that_replaces_pythonpath_still_gets_the_revision(here):
    here.start = here.commit("Add a launcher", {"run.sh": "PYTHONPATH=. python train.py"})
    culprit = here.value(2.5)
    assert (
        only_change(find(*here.range, *FEW_RUNS, "--metric", "loss", "--", "sh", "{source}/run.sh"))["revision"]
        == culprit
    )


def test_an_edit_to_a_file_that_a_shell_script_sources_ends_the_reuse(here):
    here.value(2.5)
    (here.path / "run.sh").write_text(". ./settings.sh\npython train.py\n")
    for setting in "01":
        (here.path / "settings.sh").write_text(f"export SETTING={setting}\n")
        assert find(*here.range, *FEW_RUNS, "--metric", "loss", "--", "sh", "run.sh")["reused"] == 0


def test_a_metric_that_the_bad_end_stops_giving_is_reported(here):
    here.value(None)
    answer = find(*here.range, "--max-measurements", "12", "--", "python", "train.py", status=3)
    assert "does not" in next(each["reason"] for each in answer["metrics"] if each["metric"] == "loss")
    assert (
        trainbisect(
            "check", "--like", "1.5", "--unlike", "2.5", "--metric", "loss", "--", "python", "train.py"
        ).returncode
        == 125
    )
