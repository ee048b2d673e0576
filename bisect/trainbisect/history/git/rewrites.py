"""Follows the lines of one edit from commit to commit, and says where they are edited again."""

import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from trainbisect.history.git.command import Git
from trainbisect.values.history import Rewrite

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_DIFF = ("-c", "core.quotePath=false", "--literal-pathspecs", "diff-tree", "-r")
_PATCH = ("--patch", "--unified=0", "--no-prefix")
_MOST_PATHS = 5000  # more would not fit on a command line
_MOST_TAKEN_SINGLY = 20  # lines of one hunk; more are a block that was rewritten

_Lines = tuple[int, int]  # as a slice; empty for the place where lines were taken out, or are put in
_WHOLE_FILE = (0, sys.maxsize)


class _Unreadable(Exception):
    """Git cannot make the diff, as in a partial clone that lacks the files."""


@dataclass
class _FileDiff:
    hunks: list[tuple[_Lines, int]] = field(default_factory=list)  # the old lines, and how many replace them
    removed: set[str] = field(default_factory=set)
    added: set[str] = field(default_factory=set)
    deleted: bool = False

    @property
    def edits(self) -> list[tuple[_Lines, int]]:
        """A binary file has no hunks."""
        return self.hunks or [(_WHOLE_FILE, sys.maxsize)]


def rewrites(git: Git, path: Sequence[str]) -> list[Rewrite] | None:
    """As `History.rewrites`."""
    try:
        return list(_follow(git, path))
    except _Unreadable:
        return None


def _follow(git: Git, path: Sequence[str]) -> Iterator[Rewrite]:
    names = set(_output(git, "--name-only", "-z", path[0], path[1]).split("\0")) - {""}
    if not names:
        return
    (edit,) = _diffs(git, path[:2], names)
    followed = {name: [_replacement(lines, diff) for lines, _ in diff.edits] for name, diff in edit.items()}
    removed = {line for diff in edit.values() for line in diff.removed}
    added = {line for diff in edit.values() for line in diff.added}
    later = _diffs(git, path[1:], names)
    for index in range(2, len(path)):
        diffs = {name: diff for name, diff in later[index - 2].items() if name in followed}
        moved = {name for name, diff in diffs.items() if diff.deleted}
        renames = _renames(git, path[index - 1], path[index], moved) if moved else {}
        diffs |= {name: diff for name, (_, diff) in renames.items()}
        diffs = {name: diff for name, diff in diffs.items() if diff.hunks or name not in renames}
        near = [
            (lines, other)
            for name, diff in diffs.items()
            for lines in followed[name]
            for other, _ in diff.edits
            if _adjoin(lines, other)
        ]
        if near:
            undone = sum(len(diff.added & removed) + len(diff.removed & added) for diff in diffs.values())
            likeness = undone / max(1, len(removed) + len(added))
            yield Rewrite(index, any(_overlap(*pair) for pair in near), likeness)
        followed |= {name: [_replacement(lines, diff) for lines in followed[name]] for name, diff in diffs.items()}
        if renames:
            followed = {renames[name][0] if name in renames else name: lines for name, lines in followed.items()}
            names |= {new for new, _ in renames.values()}
            later[index - 1 :] = _diffs(git, path[index:], names)


def _adjoin(one: _Lines, other: _Lines) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]


def _overlap(followed: _Lines, other: _Lines) -> bool:
    return _adjoin(followed, other) if followed[0] == followed[1] else followed[0] < other[1] and other[0] < followed[1]


def _replacement(lines: _Lines, diff: _FileDiff) -> _Lines:
    """Where these lines, or whatever took their place, are after the diff."""
    hit = [other for other, _ in diff.edits if _overlap(lines, other)]
    start, end = min(each[0] for each in (lines, *hit)), max(each[1] for each in (lines, *hit))
    above = sum(count - (old[1] - old[0]) for old, count in diff.edits if old not in hit and old[1] <= start)
    within = sum(count - (old[1] - old[0]) for old, count in diff.edits if old in hit)
    return start + above, end + above + within


def _renames(git: Git, old: str, new: str, names: Collection[str]) -> dict[str, tuple[str, _FileDiff]]:
    """For those of these files that were renamed: the new name, and what else happened to them."""
    fields = _output(git, "--find-renames", "--diff-filter=R", "--name-status", "-z", old, new).split("\0")
    found = {}
    for before, after in zip(fields[1::3], fields[2::3], strict=True):
        if before in names:
            patch = _output(git, "--find-renames", *_PATCH, old, new, "--", before, after)
            found[before] = after, next(iter(_parsed(patch.split("\n")).values()))
    return found


def _diffs(git: Git, path: Sequence[str], names: Collection[str]) -> list[dict[str, _FileDiff]]:
    """From each commit of the path to the next, with one call of git however long the path is."""
    if len(names) > _MOST_PATHS:
        raise _Unreadable
    pairs = "".join(f"{new} {old}\n" for old, new in pairwise(path))
    patches: list[list[str]] = []
    for line in _output(git, "--stdin", "--always", *_PATCH, "--", *sorted(names), stdin=pairs).split("\n"):
        if _COMMIT.fullmatch(line):
            patches.append([])
        elif patches:
            patches[-1].append(line)
    if len(patches) != len(path) - 1:
        raise _Unreadable
    return list(map(_parsed, patches))


def _parsed(patch: Iterable[str]) -> dict[str, _FileDiff]:
    files: dict[str, _FileDiff] = {}
    diff = _FileDiff()
    for line in patch:
        if line.startswith("diff --git "):
            both = line.removeprefix("diff --git ")
            diff = files[both[: len(both) // 2]] = _FileDiff()
        elif line.startswith("deleted file"):
            diff.deleted = True
        elif hunk := _HUNK.match(line):
            old, new = int(hunk[2] or 1), int(hunk[3] or 1)
            start = int(hunk[1]) - (old > 0)
            # Git joins the edits of neighbouring lines, which in a list of settings have nothing to do with each other.
            singly = [((at, at + 1), 1) for at in range(start, start + old)]
            diff.hunks += singly if old == new <= _MOST_TAKEN_SINGLY else [((start, start + old), new)]
        elif diff.hunks and line.startswith(("+", "-")) and (text := line[1:].strip()):
            (diff.added if line[0] == "+" else diff.removed).add(text)
    return files


def _output(git: Git, *arguments: str, stdin: str | None = None) -> str:
    result = git.attempt(*_DIFF, *arguments, stdin=stdin)
    if not result.ok:
        raise _Unreadable
    return result.output
