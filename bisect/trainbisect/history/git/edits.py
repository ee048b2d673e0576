"""Which functions each commit of a range edits, as git's hunk headers name them."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from trainbisect.base.atomic import write_file
from trainbisect.history.git.command import Git
from trainbisect.values.history import Edits

_HUNK = re.compile(r"@@ .*? @@\s*(?:(?:async\s+)?def\s+(\w+))?")
_NEW_FUNCTION = re.compile(r"[-+]\s*(?:async\s+)?def\s+(\w+)")
# Beyond this many, the paths would not fit on a command line.
_MOST_PATHS = 5000


def edits(git: Git, cache: Path, good: str, bad: str, paths: Collection[str]) -> Edits:
    attributes = cache / "python-diff.gitattributes"
    if not attributes.exists():
        write_file(attributes, "*.py diff=python\n")
    if not paths or len(paths) > _MOST_PATHS:
        return {}
    result = git.attempt(
        *("-c", f"core.attributesFile={attributes}", "-c", "core.quotePath=false", "--literal-pathspecs"),
        *("log", "--first-parent", "--format=%x00%H", "--patch", "--unified=0", "--no-prefix", "--no-renames"),
        *("--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature", f"{good}..{bad}", "--", *paths),
    )
    found: dict[str, dict[str, set[str]]] = {}
    files: dict[str, set[str]] = defaultdict(set)
    functions: set[str] = set()
    for line in result.output.split("\n"):
        if line.startswith("\0"):
            files = found[line[1:]] = defaultdict(set)
        elif line.startswith("diff --git "):
            both = line.removeprefix("diff --git ")
            functions = files[both[: len(both) // 2]]
        elif name := _HUNK.match(line) or _NEW_FUNCTION.match(line):
            functions.add(name[1] or "")
    return found
