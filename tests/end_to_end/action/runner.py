"""Runs the steps of action.yml as GitHub's runner would, but for those that are other actions."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.repos import CHECKOUT

ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text())
WORKFLOW = yaml.safe_load((CHECKOUT / "docs/workflow.yml").read_text())
_MAY_SAVE = "inputs.cache == 'true' && steps.restore.outputs.cache-hit != 'true'"


class Runner:
    def __init__(self, folder):
        self.workspace, self.temp = folder / "workspace", folder / "runner temp"
        self.workspace.mkdir()
        self.temp.mkdir()
        self.summary = self.temp / "summary.md"
        self.outputs = {}
        self.saved = None  # the folder that went to GitHub's cache

    def with_this_installation(self):
        (self.temp / "trainbisect").symlink_to(sys.prefix)
        return self

    def run(self, inputs, event_name, event=None, sha=""):
        """Returns the last step that ran."""
        assert inputs.keys() <= ACTION["inputs"].keys()
        context = {"runner.os": "Linux", "runner.arch": "X64", _MAY_SAVE: "true"}
        inputs = {name: _filled(each["default"], context) for name, each in ACTION["inputs"].items()} | inputs
        context |= {f"inputs.{name}": value for name, value in inputs.items()} | {"toJSON(inputs)": json.dumps(inputs)}
        (self.temp / "event.json").write_text(json.dumps(event or {}))
        output = self.temp / "output"
        variables = {
            "GITHUB_EVENT_NAME": event_name,
            "GITHUB_EVENT_PATH": self.temp / "event.json",
            "GITHUB_SHA": sha,
            "GITHUB_OUTPUT": output,
            "GITHUB_STEP_SUMMARY": self.summary,
            "GITHUB_ACTION_PATH": CHECKOUT,
            "GITHUB_WORKSPACE": self.workspace,
            "RUNNER_TEMP": self.temp,
            "RUNNER_OS": "Linux",
            "RUNNER_ARCH": "X64",
        }
        for step in (each for each in ACTION["runs"]["steps"] if "run" in each):
            output.write_text("")
            own = {name: _filled(value, context) for name, value in step["env"].items()}
            folder = self.workspace / _filled(step.get("working-directory", "."), context)
            done = shell(step["run"], folder, variables | own)
            said = (line.partition("=") for line in output.read_text().splitlines())
            context |= {f"steps.{step['id']}.outputs.{name}": value for name, _, value in said}
            if done.returncode:
                break
        self.outputs = {name: context.get(each["value"].strip("${} ")) for name, each in ACTION["outputs"].items()}
        (save,) = (each for each in ACTION["runs"]["steps"] if "cache/save" in each.get("uses", ""))
        self.saved = Path(_filled(save["with"]["path"], context)) if "steps.measure.outputs.save" in context else None
        return done


def shell(script, folder: Path, variables=None):
    bash = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    return subprocess.run(bash, cwd=folder, env=os.environ | (variables or {}), capture_output=True, text=True)


def _filled(text, context):
    return re.sub(r"\$\{\{ (.*?) \}\}", lambda m: "digest" if m[1].startswith("hashFiles") else context[m[1]], text)
