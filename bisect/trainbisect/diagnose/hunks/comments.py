"""A hunk that changes only comments and blank lines cannot be a cause."""

import ast
from functools import lru_cache

from trainbisect.base.python_source import parsed
from trainbisect.diagnose.hunks.diff import DiffHunk, undone

_HASH_COMMENTS = (".yaml", ".yml", ".toml", ".cfg", ".ini", ".sh")
_DIRECTIVES = ("#!", "# type: (")  # the shell reads the one, and TorchScript the other


def changes_only_comments(hunk: DiffHunk) -> bool:
    if not (hunk.blocks and hunk.old and hunk.new and hunk.old.lines is not None and hunk.new.lines is not None):
        return False
    old = [hunk.old.lines[at] for block in hunk.changes for at in block.old]
    new = [hunk.new.lines[at] for block in hunk.changes for at in block.new]
    if any(directive in line for line in (*old, *new) for directive in _DIRECTIVES):
        return False
    if hunk.path.endswith(_HASH_COMMENTS):
        return all(line.strip()[:1] in ("", "#") for line in (*old, *new))
    if not hunk.path.endswith(".py") or _before_hashes(old) != _before_hashes(new):
        return False
    # The hash may be inside a string.
    without = undone([hunk])
    return without is not None and _code_of(without.data) == _code_of(hunk.new.data) is not None


def _before_hashes(lines: list[str]) -> list[str]:
    return [code for line in lines if (code := line.partition("#")[0].rstrip())]


@lru_cache(maxsize=4)
def _code_of(source: bytes) -> str | None:
    tree = parsed(source)
    return ast.dump(tree) if tree else None
