import re
import shlex
import shutil
import subprocess

import click
import pytest

from tests.repos import CHECKOUT
from trainbisect.cli.main import trainbisect

WORKFLOW = CHECKOUT / "docs" / "workflow.yml"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_the_example_workflow_passes_actionlint():
    done = subprocess.run(["actionlint", WORKFLOW], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_example_workflow_uses_only_options_that_exist():
    lines = re.findall(r"(?:run:|^) +trainbisect ([^|\n]*)", WORKFLOW.read_text().replace("\\\n", ""), re.MULTILINE)
    commands = [shlex.split(line) for line in lines]
    assert [name for name, *_ in commands] == ["compare", "run", "publish"]
    for name, *arguments in commands:
        trainbisect.get_command(click.Context(trainbisect), name).make_context(name, arguments)
