"""The README's examples, typed into a shell as they are printed."""

import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.end_to_end.installing import installed_copy
from tests.end_to_end.transformers_cases.test_gradient_scaling import assert_loss_scaling_was_lost
from tests.indexes import serve_index, wheel
from tests.repos import CHECKOUT, Repo

README = (CHECKOUT / "README.md").read_text()
(FIRST, *RESULT), ON_META = (each.splitlines() for each in re.findall(r"```console\n\$ (.*?)```", README, re.DOTALL))
EXAMPLES = re.findall(r"^trainbisect .*", README, re.MULTILINE)
ON_TRANSFORMERS = [line for line in EXAMPLES if "--bench invariants" in line]
ON_PEFT = [line for line in EXAMPLES if "--package peft" in line]
PROGRAMS = Path(sys.executable).parent
PROJECT = {
    "pyproject.toml": '[project]\nname = "toy"\nversion = "1.0"\n',
    "src/toy/__init__.py": "LOSS = 1.5\n",
    "train.py": "import toy\nprint('loss =', toy.LOSS)\n",
    "old.txt": "toy==1.0\n",
    "new.txt": "toy==1.2\n",
}


def typed(line, folder, programs=PROGRAMS, **variables):
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path} | variables
    return subprocess.run(["bash", "-c", line], cwd=folder, env=variables, capture_output=True, text=True)


@pytest.mark.torch
@pytest.mark.skipif((platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="no torch_xla wheel")
def test_the_first_search_of_an_installed_wheel_prints_what_is_shown(tmp_path):
    programs = installed_copy(tmp_path)
    done = typed(FIRST, tmp_path, programs)
    assert done.returncode == 0, done.stderr
    assert [line for line in RESULT if line not in done.stdout.splitlines()] == []
    (saved,) = json.loads(typed("trainbisect list --json", tmp_path, programs).stdout)
    assert_loss_scaling_was_lost(json.loads(typed(f"trainbisect show {saved['id']} --json", tmp_path, programs).stdout))


@pytest.mark.torch
@pytest.mark.slow
def test_the_invariants_tell_a_fix_from_a_break(tmp_path):
    (line,) = ON_TRANSFORMERS
    done = typed(line, tmp_path)
    assert done.returncode == 0, done.stderr
    found = re.findall(r"^(\w+): accumulation_gap .*\n +culprit +release (\S+)", done.stdout, re.MULTILINE)
    assert (found[0], found[-1]) == (("Improvement", "4.46.0"), ("Regression", "4.47.0"))


@pytest.mark.torch
@pytest.mark.slow
def test_the_search_with_no_gpu_prints_what_is_shown(tmp_path):
    done = typed(ON_META[0], tmp_path)
    assert set(ON_META[1:]) <= set(done.stdout.splitlines()), done.stderr


def test_the_example_for_a_library_s_releases(desk):
    (desk / "train.py").write_text("import peft\nprint('loss =', peft.LOSS)")
    releases = [wheel("peft", f"0.{n}.0", {"peft.py": f"LOSS = {1.5 + (n >= 15)}"}) for n in range(13, 18)]
    with serve_index(*releases) as index:
        done = typed(*ON_PEFT, desk, UV_DEFAULT_INDEX=index.url)
    assert "culprit      release 0.15.0" in done.stdout, done.stderr


def test_the_examples_for_a_project_of_ones_own(desk):
    repo = Repo(desk / "project")
    repo.commit("Start", PROJECT)
    repo.tag("v1.0")
    repo.filler(12)
    culprit = repo.commit("Raise the loss", {"src/toy/__init__.py": "LOSS = 2.5\n"})
    repo.filler(8)
    releases = [wheel("toy", f"1.{n}", {"toy.py": f"LOSS = {loss}"}) for n, loss in enumerate((1.5, 2.5, 2.5))]
    look, *others = (line for line in EXAMPLES if line not in (*ON_TRANSFORMERS, *ON_PEFT))
    with serve_index(*releases) as index:
        steps = [
            typed(look, repo, PYTHONPATH="src"),
            *(typed(line, repo, UV_DEFAULT_INDEX=index.url) for line in others),
        ]
    metrics, find, back, explain, upgrade, gate, sweep, publish = steps
    assert [step.returncode for step in steps] == [0, 0, 0, 0, 0, 1, 0, 0], [step.stderr for step in steps]
    assert "loss = 2.5" in metrics.stdout
    assert culprit[:9] in find.stdout
    assert culprit[:9] in back.stdout
    assert culprit[:9] in sweep.stdout
    assert (repo.path / "why.html").is_file(), explain.stdout
    assert "release toy 1.1" in upgrade.stdout
    assert "loss is worse" in gate.stdout
    events = json.loads((repo.path / "site/data/results.json").read_text())["events"]
    assert culprit in [event["culprit"] for event in events], publish.stdout
