"""Reads the commands of the README and the manual, and types them into a shell."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.repos import CHECKOUT

PROGRAMS = Path(sys.executable).parent
_HASH = re.compile(r"\b[0-9a-f]{9,}\b")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / page).read_text(), re.DOTALL | re.MULTILINE)


def sessions(page):
    """Each command that is shown with its output: the command, and those lines."""
    found = [block.removeprefix("$ ").splitlines() for block in blocks(page, "console")]
    return [(command, [line for line in shown if line.strip() != "..."]) for command, *shown in found]


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    return [*(command for command, _ in sessions(page)), *(line for line in lines if not line.startswith("#"))]


def command_with(page, words):
    (command,) = (each for each in commands(page) if words in each)
    return command


def typed(line, folder, programs=PROGRAMS, status=0, **variables):
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path} | variables
    done = subprocess.run(["bash", "-ec", line], cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == status, done.stderr + done.stdout
    return done.stdout


def assert_shown(shown, output):
    """Hashes are left out, since a reader's commits have others."""
    printed = _HASH.sub("", output).splitlines()
    assert [line for line in shown if _HASH.sub("", line) not in printed] == [], output
