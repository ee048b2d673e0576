"""The examples of the README and the manual, typed into a shell as they are printed."""

import json
import platform
import re
from pathlib import Path

import pytest

from tests.command_line import FEW_RUNS
from tests.end_to_end.installing import installed_copy
from tests.end_to_end.transformers_cases.test_gradient_scaling import assert_loss_scaling_was_lost
from tests.indexes import serve_index, wheel
from tests.manual import assert_shown, blocks, command_with, commands, sessions, typed
from tests.repos import Repo, write_files

README, TUTORIAL = "README.md", "docs/getting-started.md"
FIRST_SEARCH, ON_META = sessions(README)


@pytest.fixture
def tutorial(desk):
    """The repository that the reader makes by pasting."""
    _install, paste, _own_script = blocks(TUTORIAL, "sh")
    return Repo(Path(typed(f"{paste}pwd", desk, TMPDIR=str(desk)).strip()))


@pytest.fixture
def peft_releases(desk, monkeypatch):
    """A stand-in for peft, whose 0.15.0 raises the loss."""
    script = "import peft\nprint('loss =', peft.LOSS)\nprint('train_loss =', peft.LOSS)"
    write_files(desk, {"train.py": script, "old.txt": "peft==0.14.0\n", "new.txt": "peft==0.16.0\n"})
    releases = [wheel("peft", f"0.{n}.0", {"peft.py": f"LOSS = {1.5 + (n >= 15)}"}) for n in range(13, 18)]
    with serve_index(*releases) as index:
        monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
        yield


@pytest.mark.torch
@pytest.mark.skipif((platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="no torch_xla wheel")
@pytest.mark.parametrize("more", [FEW_RUNS, pytest.param((), marks=pytest.mark.slow)], ids=["few runs", "as typed"])
def test_the_first_search_of_an_installed_wheel_prints_what_is_shown(tmp_path, more):
    programs, (command, shown) = installed_copy(tmp_path), FIRST_SEARCH
    assert_shown(shown, typed(" ".join([command, *more]), tmp_path, programs))
    (saved,) = json.loads(typed("trainbisect list --json", tmp_path, programs))
    assert_loss_scaling_was_lost(json.loads(typed(f"trainbisect show {saved['id']} --json", tmp_path, programs)))


@pytest.mark.torch
@pytest.mark.slow
def test_the_invariants_tell_a_fix_from_a_break(tmp_path):
    report = typed(command_with(README, "--bench invariants"), tmp_path)
    found = re.findall(r"^(\w+): accumulation_gap .*\n +culprit +release (\S+)", report, re.MULTILINE)
    assert (found[0], found[-1]) == (("Improvement", "4.46.0"), ("Regression", "4.47.0"))


@pytest.mark.torch
@pytest.mark.slow
def test_the_search_with_no_gpu_prints_what_is_shown(tmp_path):
    command, shown = ON_META
    assert_shown(shown, typed(command, tmp_path))


def test_getting_started_prints_what_is_shown(tutorial):
    metrics, find, _apply = steps = sessions(TUTORIAL)
    for command, shown in steps:
        assert_shown(shown, typed(command, tutorial))
    assert {metrics[0], find[0]} <= set(commands(README))


def test_the_examples_for_a_library_and_for_an_upgrade(desk, peft_releases):
    assert "culprit      release 0.15.0" in typed(command_with(README, "--package peft"), desk)
    assert "release peft 0.15.0" in typed(command_with(README, "--good-env"), desk)


def test_the_examples_of_an_explanation_a_gate_and_a_night(tutorial):
    typed(command_with(README, "trainbisect explain"), tutorial)
    assert (tutorial.path / "why.html").is_file()
    assert "loss is worse" in typed(command_with(README, "trainbisect compare"), tutorial, status=1)

    culprit = tutorial.git("rev-parse", ":/Tidy up")
    typed(command_with("docs/ci.md", "trainbisect init"), tutorial)
    assert culprit[:9] in typed(blocks("docs/ci.md", "sh")[1], tutorial)
    events = json.loads((tutorial.path / "site/data/results.json").read_text())["events"]
    assert culprit in [event["culprit"] for event in events]


@pytest.mark.slow
def test_the_other_examples_for_the_repository_of_getting_started(tutorial):
    (command, shown), (listing, _) = sessions("docs/find.md")
    assert_shown(shown, typed(command, tutorial))
    assert "found: loss" in typed(listing, tutorial)
    (git_bisect,) = blocks("docs/find.md", "sh")
    assert f"{tutorial.git('rev-parse', ':/Tidy up')} is the first bad commit" in typed(git_bisect, tutorial)
    assert "loss is worse" in typed(blocks("docs/ci.md", "sh")[0], tutorial, status=1)


@pytest.mark.slow
def test_the_other_examples_for_a_library(desk, own_cache, peft_releases):
    typed(command_with("docs/machines.md", "trainbisect prepare"), desk)
    assert "release 0.15.0" in typed(command_with("docs/machines.md", "loss --offline"), desk)
    assert "release peft 0.15.0" in typed(command_with("docs/upgrade.md", "--good-env"), desk)
    for command in commands("docs/machines.md"):
        if command.startswith("trainbisect clean"):
            typed(command, desk)
