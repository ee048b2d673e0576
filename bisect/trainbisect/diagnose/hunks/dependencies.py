"""Guesses, from the names in them, which hunks would break the code if undone alone. It only orders a search."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from trainbisect.diagnose.hunks.diff import Content, DiffHunk

_NAME = re.compile(r"[^\W\d]\w*")
# What may bring names into being: an import, a definition with its parameters, an assignment, or an item of a list.
_BINDING = re.compile(r"\b(?:import|def|class)\b.*|^\s*[\w.]+\s*(?::|=(?!=)|,?\s*$)", re.MULTILINE)


def interdependent(hunks: Sequence[DiffHunk]) -> set[DiffHunk]:
    """The hunks that define a name which another uses, or that stopped using a name which another removed."""

    @cache
    def names_in(content: Content | None) -> set[str]:
        return _names(content.lines or []) if content else set()

    lines = {hunk: _changed_lines(hunk) for hunk in hunks}
    used_now = Counter(name for _, new in lines.values() for name in _names(new))
    bound_before = Counter(name for old, _ in lines.values() for name in _bound(old))
    found = set()
    for hunk, (old, new) in lines.items():
        own = _bound(old)
        defines = any(used_now[name] > 1 for name in _bound(new) - names_in(hunk.old))
        needs = any(bound_before[name] > (name in own) for name in _names(old) - names_in(hunk.new))
        if defines or needs or not hunk.blocks:
            found.add(hunk)
    return found


def _changed_lines(hunk: DiffHunk) -> tuple[list[str], list[str]]:
    old, new = ((content.lines or []) if content else [] for content in (hunk.old, hunk.new))
    if not hunk.blocks:
        return old, new
    blocks = hunk.changes
    return [old[at] for block in blocks for at in block.old], [new[at] for block in blocks for at in block.new]


def _names(lines: Iterable[str]) -> set[str]:
    return set(_NAME.findall(" ".join(lines)))


def _bound(lines: Iterable[str]) -> set[str]:
    return _names(_BINDING.findall("".join(lines)))
