"""Files that every revision takes from the working tree, and changes that are accepted."""

import json

import pytest

from tests.command_line import FEW_RUNS, assert_refused, find, only_change, trainbisect
from tests.end_to_end.gate.conftest import TRAIN, WORSE, gate, values
from tests.toys import SCRIPT

DECLARED = '[benchmarks.t]\ncommand = ["python", "train.py"]\n%s\n[benchmarks.t.metrics]\nloss = {}\n'


def test_a_head_that_edits_a_held_file_says_so_first_and_passes_only_with_the_trailer(here):
    here.commit("Edit it", {"train.py": WORSE})
    answer = gate(here, "--hold", "train.py", status=3)
    assert (values(answer), answer["only_noise"]) == ((7, 7), False)
    assert "Trainbisect-Accept: train.py" in answer["untried"][0]
    assert answer["progress"].index("train.py, which is held") < answer["progress"].index("loss = ")
    here.commit("Agree\n\nTrainbisect-Accept: ./train.py")
    gate(here, "--hold", "train.py", status=0)


def test_a_held_module_is_the_working_tree_s_also_after_an_edit(here):
    culprit = here.commit("Edit both", {"train.py": WORSE, "toy/__init__.py": "VALUE = 2"})
    for value in (3, 5):
        (here.path / "toy/__init__.py").write_text(f"VALUE = {value}")
        change = only_change(find(*here.range, *FEW_RUNS, "--hold", "toy", "--metric", "loss", *TRAIN))
        assert (change["revision"], change["before"], change["after"]) == (culprit, value, 7 * value)


def test_a_script_that_an_end_lacks_is_held_with_what_it_needs(toy):
    culprit = toy.step(before=1, after=1)
    toy.commit("Add a benchmark", {"bench/run.py": "import common\n" + SCRIPT, "bench/common.py": ""})
    answer = find(*toy.range, *FEW_RUNS, "--metric", "loss", "--", "python", "bench/run.py", cwd=toy.path)
    assert only_change(answer)["revision"] == culprit
    assert "Every revision ran your working tree's bench/run.py, since an end of the range lacks it." in answer["notes"]


def test_an_untracked_script_is_held_though_revisions_had_one_of_its_name(here):
    here.commit("Edit it", {"train.py": WORSE})
    here.branch("later")
    here.commit("Delete it", {"train.py": None})
    (here.path / "train.py").write_text(SCRIPT)
    assert "since git does not track it" in " ".join(gate(here, status=3)["notes"])


@pytest.mark.parametrize(("path", "words"), [("trian.py", "no such file"), (".", "the whole project")])
def test_what_cannot_be_held_is_refused(here, path, words):
    here.filler(1)
    assert_refused(trainbisect("compare", here.start, "main", "--repo", ".", "--hold", path, *TRAIN), words)


def test_a_file_of_format_1_goes_on_holding_its_script_and_keeps_its_series(here):
    here.commit("Edit it", {"train.py": WORSE})
    file, statuses = here.path / "trainbisect.toml", []
    for text in (DECLARED % "", "format = 2\n" + DECLARED % 'hold = ["train.py"]'):
        file.write_text(text)
        statuses.append(trainbisect("run", "main", "--bench", "t").stdout)
        assert values(gate(here, "--bench", "t", status=3)) == (7, 7)
    assert ("1 measured" in statuses[0], "1 measured" in statuses[1]) == (True, False)


@pytest.mark.parametrize("existing", [None, "format = 1\n"])
def test_init_declares_a_benchmark_that_follows_the_revision(here, existing):
    if existing:
        (here.path / "trainbisect.toml").write_text(existing)
    assert trainbisect("init", *TRAIN).returncode == 0
    here.commit("Edit it", {"train.py": WORSE})
    assert values(gate(here, "--bench", "train", status=1)) == (1, 7)


def test_a_head_that_edits_the_benchmark_must_say_so_and_one_that_adds_another_need_not(here):
    declared = "format = 2\n" + DECLARED % ""
    here.start = here.commit("Declare it", {"trainbisect.toml": declared})
    here.commit("Add another", {"trainbisect.toml": declared + '[benchmarks.other]\ncommand = "true"'})
    gate(here, "--bench", "t", status=0)
    here.commit("Loosen it", {"trainbisect.toml": declared.replace("{}", '{ tolerance = "90%" }')})
    assert "Trainbisect-Accept: trainbisect.toml" in gate(here, "--bench", "t", status=3)["untried"][0]


@pytest.mark.parametrize("how", ["--accept", "trailer"])
def test_an_accepted_change_passes_and_is_still_shown(here, how):
    here.value(2.5, "Rescale\n\ntrainbisect-accept: other, loss\r\n\nMore words." if how == "trailer" else "Rescale")
    here.filler(1)
    answer = gate(here, *["--accept", "loss"] * (how == "--accept"), status=0)
    assert (values(answer), answer["metrics"][0]["outcome"]) == ((1, 2.5), "accepted")


def test_accepting_one_metric_hides_neither_another_nor_a_nan(here):
    here.start = here.commit("Print two", {"train.py": SCRIPT + "print('eval_loss =', toy.VALUE)"})
    here.value(2.5)
    answer = gate(here, "--metric", "eval_loss", "--accept", "loss", status=1)
    assert [each["outcome"] for each in answer["metrics"]] == ["accepted", "worse"]
    here.value("float('nan')")
    gate(here, "--accept", "loss", status=1)
    assert "--accept loss" in gate(here, "--accept", "los", status=2)["progress"]


def events(repo):
    assert trainbisect("publish", "--repo", ".").returncode == 0
    return json.loads((repo.path / "site/data/results.json").read_text())["events"]


def test_the_site_marks_an_accepted_change_as_expected(here):
    here.filler(3)
    here.branch("feature")
    here.value(2.5)
    here.commit("Agree\n\nTrainbisect-Accept: loss")
    here.switch("main")
    merge = here.merge("feature")
    here.filler(3)
    (here.path / "trainbisect.toml").write_text("format = 2\n" + DECLARED % "")
    trainbisect("run", f"{here.start}..main", "--bench", "t")
    assert [(each["culprit"], bool(each["expected"])) for each in events(here)] == [(merge, True)]


def test_the_site_blames_no_commit_for_new_data(here, tmp_path):
    here.commit("Read data", {"train.py": SCRIPT.replace("VALUE", "VALUE * float(open('../data.txt').read())")})
    commits = here.filler(6)
    (here.path / "trainbisect.toml").write_text("format = 2\n" + DECLARED % "")
    for data, (first, *_, last) in (("1.0", commits[:3]), ("1.3", commits[3:])):
        (tmp_path / "data.txt").write_text(data)
        trainbisect("run", f"{first}..{last}", "--bench", "t")
    assert [each["culprit"] for each in events(here)] == [None]
