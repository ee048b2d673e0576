import shutil
import subprocess

import pytest
import yaml

from tests.end_to_end.action.runner import ACTION, WORKFLOW
from tests.repos import CHECKOUT, Repo, write_files


def test_no_expression_stands_in_a_script():
    steps = [*ACTION["runs"]["steps"], *(step for job in WORKFLOW["jobs"].values() for step in job["steps"])]
    scripts = [step["run"] for step in steps if "run" in step]
    assert scripts
    assert not [script for script in scripts if "${{" in script]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_the_action_and_the_example_workflow_pass_actionlint(tmp_path):
    """actionlint reads a local action's metadata and inputs. Its steps it reads only in a workflow."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    example = (CHECKOUT / "docs/workflow.yml").read_text().replace("uses: OWNER/trainbisect@COMMIT", "uses: ./")
    assert example.count("uses: ./") == 2
    files = {
        "action.yml": (CHECKOUT / "action.yml").read_text(),
        ".github/workflows/example.yml": example,
        ".github/workflows/steps.yml": yaml.dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"job": job}}),
    }
    write_files(Repo(tmp_path / "project").path, files)
    done = subprocess.run(["actionlint"], cwd=tmp_path / "project", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
