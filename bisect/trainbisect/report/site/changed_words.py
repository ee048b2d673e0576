"""Marks the words that differ between the removed and the added lines of a hunk."""

import re
from difflib import SequenceMatcher
from itertools import groupby

from trainbisect.report.find.wording import hunk_lines

_LEAST_LIKENESS = 0.5  # below it the lines were rewritten, and marks would cover them
_MOST_WORDS = 3000  # the comparison is quadratic

MarkedLine = tuple[str, list[tuple[str, bool]]]  # its first character; and its parts, each with whether it changed


def marked_lines(diff: str) -> list[MarkedLine]:
    lines: list[MarkedLine] = []
    for is_edit, run in groupby(hunk_lines(diff), key=lambda line: line[:1] in ("+", "-")):
        block = list(run)
        changed = _changed(block) if is_edit else set()
        for number, line in enumerate(block):
            flags = ((word, (number, at) in changed) for at, word in enumerate(_words(line)))
            parts = [("".join(word for word, _ in same), flag) for flag, same in groupby(flags, key=lambda f: f[1])]
            lines.append((line[:1], [(line[:1], False), *parts]))
    return lines


def _words(line: str) -> list[str]:
    return re.findall(r"\w+|\s+|.", line[1:])


def _changed(block: list[str]) -> set[tuple[int, int]]:
    """Each by its line and its place in that line."""
    old, new = (
        [((n, at), word) for n, line in enumerate(block) if line[0] == sign for at, word in enumerate(_words(line))]
        for sign in "-+"
    )
    if len(old) + len(new) > _MOST_WORDS:
        return set()
    matcher = SequenceMatcher(None, [word for _, word in old], [word for _, word in new], autojunk=False)
    edits = (each for each in matcher.get_opcodes() if each[0] != "equal" and matcher.ratio() >= _LEAST_LIKENESS)
    return {place for _, a, b, c, d in edits for place, _ in (*old[a:b], *new[c:d])}
