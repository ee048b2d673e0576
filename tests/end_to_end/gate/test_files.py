"""Tracked files follow the revision, whoever opens them."""

import re
import shutil
import subprocess

import pytest

from tests.command_line import FEW_RUNS, find, only_change, trainbisect
from tests.end_to_end.gate.conftest import TRAIN, WORSE, gate, values
from tests.end_to_end.harm.conftest import ALL, contents, on
from tests.repos import Repo
from tests.toys import SCRIPT

# Each file gives one digit, and is read in another way.
EVERY_WAY = """\
import glob, os, subprocess, sys
sys.path.insert(0, os.path.dirname(os.path.realpath("train.py")) + "/examples")
import hparams
by_shell = subprocess.check_output("cat settings/rate.txt", shell=True, text=True, env={"PATH": os.defpath})
digits = [%d, hparams.RATE, by_shell, open("link").read(), len(glob.glob("configs*/*")), os.access("tool", os.X_OK)]
print("loss =", "".join(str(int(each)) for each in digits) + open("untracked.md").read())
"""


@on(ALL)
def test_a_search_sees_each_revision_s_files_and_changes_none_of_the_user_s(machine):
    repo = Repo(machine.home / "project")

    def state(digit):
        (repo.path / "link").unlink(missing_ok=True)
        (repo.path / "link").symlink_to(f"{digit}.txt")
        return {
            "train.py": EVERY_WAY % digit,
            "examples/hparams.py": f"RATE = {digit}",
            "settings/rate.txt": str(digit),
        }

    start = repo.commit("Start", state(1) | {"1.txt": "1", "2.txt": "2", "configs-old/a": "", "tool": ""})
    repo.filler(3)
    (repo.path / "tool").chmod(0o755)
    culprit = repo.commit("Change all", state(2) | {"configs-old/a": None, "configs/b": "", "configs/c": ""})
    (repo.path / "configs-old").rmdir()
    repo.filler(3)
    (repo.path / "untracked.md").write_text(".5")
    program, before = machine.program, contents(repo.path)
    command = ("--", "python", repo.path / "train.py")
    answer = find(
        f"{start}..main", "--repo", ".", *FEW_RUNS, "--metric", "loss", *command, cwd=repo.path, program=program
    )
    change = only_change(answer)
    assert (change["revision"], change["before"], change["after"]) == (culprit, 111110.5, 222221.5)
    assert contents(repo.path) == before


@on([("mounts", "root"), ("landlock", "ordinary")])
def test_a_shell_that_reads_by_an_absolute_path_never_passes_a_worse_head(machine):
    repo = Repo(machine.home / "project")
    launcher = f". {repo.path}/hparams.env\npython train.py $RATE"
    script = "import sys\nprint('loss =', sys.argv[1])"
    repo.start = repo.commit("Start", {"run.sh": launcher, "hparams.env": "RATE=1.5", "train.py": script})
    repo.commit("Raise the rate", {"hparams.env": "RATE=4.5"})
    status = 1 if machine.protection == "mounts" else 3
    gate(repo, "--", "sh", "run.sh", status=status, run=machine.run, cwd=repo.path)


@pytest.mark.parametrize("way_out", ["--allow-write", "a link"])
def test_nothing_is_laid_where_writes_are_real(here, tmp_path, way_out):
    here.start = here.commit("Read it", {"train.py": SCRIPT + "open('out/rate.txt')", "out/rate.txt": "1"})
    here.commit("Edit it", {"out/rate.txt": "2"})
    real = here.path / "out"
    if way_out == "a link":
        real = real.rename(tmp_path / "elsewhere")
        (here.path / "out").symlink_to(real)
    before = contents(real)
    assert "out/rate.txt" in gate(here, "--allow-write", real, *TRAIN, status=3)["untried"][0]
    assert contents(real) == before


@pytest.mark.parametrize("script", ["examples/train.py", "{source}/examples/train.py"])
def test_no_run_uses_the_other_revision_s_bytecode(here, script):
    files = {"examples/train.py": "import hparams\nprint('loss =', hparams.LOSS)", "examples/hparams.py": "LOSS = 2.5"}
    here.start = here.commit("Add an example", files)
    head = here.commit("Keep its size", {"examples/hparams.py": "LOSS = 4.5"})
    here.branch("later")
    here.commit("Move on", {"examples/hparams.py": "LOSS = 6.5"})
    answer = gate(here, "--", "python", script, status=1)
    runs = set(re.findall(r"(\w{9})  loss = (\S+)", answer["progress"]))
    assert runs == {(here.start[:9], "2.5"), (head[:9], "4.5")}


@pytest.mark.parametrize("make", [("worktree", "add", "--detach"), ("clone", ".")], ids=["worktree", "clone"])
def test_another_working_tree_follows_too(here, tmp_path, make):
    here.git(*make, tmp_path / "other")
    here.commit("Edit it", {"train.py": WORSE})
    assert values(gate(here, status=1, cwd=tmp_path / "other")) == (1, 7)


def test_a_script_in_an_unrelated_repository_stays_as_it_is(toy, desk):
    toy.commit("Add a script", {"train.py": WORSE})
    Repo(desk).commit("Add mine", {"train.py": SCRIPT})
    find(*toy.range, "--metric", "loss", *TRAIN, status=1)


def test_hunks_find_a_line_of_the_script(here):
    here.commit("Edit two files", {"train.py": WORSE, "toy/__init__.py": "VALUE = 1.0\nUNUSED = 2\n"})
    patch = only_change(find(*here.range, *FEW_RUNS, "--hunks", "--metric", "loss", *TRAIN))["patch"]
    assert ("train.py" in patch, "UNUSED" in patch) == (True, False)


def test_check_judges_the_script_of_each_revision(here):
    harmless = here.value(1.01)
    here.commit("Edit it", {"train.py": WORSE})
    here.git("checkout", harmless)
    assert (
        trainbisect("check", "--like", here.start, "--unlike", "main", *FEW_RUNS, "--metric", "loss", *TRAIN).returncode
        == 0
    )


@pytest.mark.parametrize(("edited", "status"), [("train.py", 3), ("toy/__init__.py", 3), ("toy/unused.py", 0)])
def test_uncommitted_edits_stop_a_pass_if_a_run_read_the_file(here, edited, status):
    here.commit("Add a module", {"toy/unused.py": ""})
    with (here.path / edited).open("a") as file:
        file.write("raise SystemExit(1)\n")
    answer = gate(here, status=status)
    assert (values(answer), answer["uncommitted"], answer["only_noise"]) == ((1, 1), [edited], False)


@pytest.mark.skipif(shutil.which("cc") is None, reason="needs a C compiler")
def test_a_library_that_was_built_from_edited_sources_stops_a_pass_until_the_command_builds_it(here):
    build = "cc -shared -fPIC -o libk.so k.c"
    here.start = here.code("import ctypes\nVALUE = ctypes.CDLL('./libk.so').level()")
    here.start = here.commit("Add it", {"k.c": "int level(void) { return 2; }"})
    here.commit("Edit it", {"k.c": "int level(void) { return 4; }"})
    subprocess.run(build, shell=True, check=True)
    assert "libk.so" in gate(here, status=3)["untried"][0]
    assert values(gate(here, "--", "sh", "-c", f"rm libk.so && {build} && python train.py", status=1)) == (2, 4)


def test_each_revision_has_its_own_folder_for_torch_s_extensions(here, tmp_path):
    built_once = """\
import os, pathlib, toy
built = pathlib.Path(os.environ["TORCH_EXTENSIONS_DIR"], "py311_cpu", "kernel")
built.parent.mkdir(parents=True, exist_ok=True)
built.exists() or built.write_text(str(toy.VALUE))
print("loss =", built.read_text())
"""
    here.start = here.commit("Build it", {"train.py": built_once})
    here.value(2.5)
    assert values(gate(here, status=1, variables={"TORCH_EXTENSIONS_DIR": str(tmp_path / "built")})) == (1, 2.5)


@pytest.mark.parametrize("hidden_by", ["--skip-worktree", "--assume-unchanged", "a sparse checkout"])
def test_a_file_that_git_does_not_look_at_follows_too(here, hidden_by):
    here.start = here.commit("Read it", {"train.py": "print('loss =', open('conf/rate').read())", "conf/rate": "1.5"})
    here.commit("Ruin it", {"conf/rate": "4.5"})
    if hidden_by.startswith("--"):
        here.git("update-index", hidden_by, "conf/rate")
        (here.path / "conf/rate").write_text("1.5")
    else:
        here.git("sparse-checkout", "set", "toy")
    assert values(gate(here, status=1)) == (1.5, 4.5)


def test_a_file_that_git_passes_through_a_filter_is_never_run_raw(here):
    here.git("config", "filter.coded.clean", "base64")
    files = {".gitattributes": "rate filter=coded", "train.py": "print('loss =', open('rate').read())", "rate": "1.5"}
    here.start = here.commit("Read it", files)
    here.commit("Reformat it", {"rate": "1.50"})
    assert "the range edits rate" in gate(here, status=3)["untried"][0]


@pytest.mark.parametrize("checked_out", ["main", "main~0"])
def test_a_run_that_asks_git_finds_its_own_commit_and_no_edits(here, checked_out):
    asks = "test -z $(git status --porcelain) && echo loss = $(git rev-list --count HEAD)"
    here.start = here.commit("Ask git", {"run.sh": asks})
    here.filler(1)
    here.git("checkout", checked_out)
    before = contents(here.path)
    assert values(gate(here, "--", "sh", "run.sh", status=1)) == (3, 4)
    assert contents(here.path) == before
