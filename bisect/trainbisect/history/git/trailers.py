"""The line in a commit's message that says that a change is intended."""

import re

from trainbisect.history.git.command import Git

ACCEPT = "Trainbisect-Accept"
# Anywhere in the message and not only at its end, since a squash merge joins several messages.
_LINE = re.compile(rf"^[ \t*-]*{ACCEPT}[ \t]*:(.*)$", re.IGNORECASE | re.MULTILINE)


def accepted_in(git: Git, *selection: str) -> dict[str, list[str]]:
    """For each of these commits that has such lines, the metrics and files that they name."""
    asked = ("--encoding=UTF-8", "--format=%x00%H%x00%B%x00", "--regexp-ignore-case", f"--grep={ACCEPT}")
    fields = git.run("rev-list", *asked, *selection, "--").split("\0")
    return {commit: _names_in(message) for commit, message in zip(fields[1::3], fields[2::3], strict=True)}


def _names_in(message: str) -> list[str]:
    names = (name.strip().strip("`'\"") for line in _LINE.findall(message) for name in line.split(","))
    return list(filter(None, names))
