"""The worked example of docs/ci.md, as it is printed, in a clone of peft and with the installed wheel."""

import json
import os
import re
import subprocess

import pytest

from tests.end_to_end.installing import installed_copy
from tests.repos import CHECKOUT, Repo, write_files

GUIDE = (CHECKOUT / "docs/ci.md").read_text().partition("## A worked example")[2].partition("\n## ")[0]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


@pytest.mark.slow
@pytest.mark.torch
def test_a_planted_regression_fails_the_gate_and_is_named_on_the_site(tmp_path):
    if "PEFT_REPO" not in os.environ:
        pytest.skip("set PEFT_REPO to a clone of huggingface/peft")
    programs = installed_copy(tmp_path)
    subprocess.run(["git", "clone", "--quiet", os.environ["PEFT_REPO"], "peft"], cwd=tmp_path, check=True)
    peft, (script,), (declaration,) = Repo(tmp_path / "peft"), blocks("python"), blocks("toml")
    assert len(declaration.splitlines()) < 15
    write_files(peft.path, {"benchmarks/lora.py": script, "trainbisect.toml": declaration})
    peft.git("config", "user.name", "Test Author")
    peft.git("config", "user.email", "test@example.com")

    variables = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    sweep, gate, night, publish = steps = [
        subprocess.run(["bash", "-ec", step], cwd=peft, env=variables, capture_output=True, text=True)
        for step in blocks("sh")
    ]
    print(*(step.stdout for step in steps), sep="\n")
    assert [step.returncode for step in steps] == [0, 1, 0, 0], [step.stderr for step in steps]
    culprit = peft.git("rev-parse", "HEAD~3")
    assert sweep.stdout.count(": 20 measured") == 2
    assert "loss@30 is worse" in gate.stdout
    assert set(re.findall(r"culprit  (\w+)", night.stdout)) == {culprit[:9]}
    assert "Tidy the scaling" in (peft.path / "night.md").read_text()
    series = json.loads((peft.path / "site/data/results.json").read_text())["series"]
    named = [(each["params"]["rank"], step["culprit"]) for each in series for step in each["steps"] if step["culprit"]]
    assert set(named) == {("8", culprit), ("64", culprit)}
    assert "Tidy the scaling" in (peft.path / "site/index.html").read_text(), publish.stdout
