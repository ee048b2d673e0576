"""The difference between two trees, cut into hunks that can be undone one by one."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

FILE, PROGRAM, LINK = "100644", "100755", "120000"  # git's modes
CONTEXT = 3  # lines, as in git, so that a hunk is what a reviewer of the commit saw as one


@dataclass(frozen=True)
class Content:
    data: bytes  # of a link, its target
    mode: str = FILE

    @cached_property
    def lines(self) -> list[str] | None:
        """With their own line ends. None for what a text patch cannot carry."""
        try:
            *whole, rest = self.data.decode().split("\n")
        except UnicodeDecodeError:
            return None
        return None if b"\0" in self.data else [f"{line}\n" for line in whole] + [rest] * bool(rest)


@dataclass(frozen=True)
class LineBlock:
    """Lines that are the same on both sides, or that replace one another. Counted from 0."""

    old: range
    new: range
    changed: bool


@dataclass(frozen=True, eq=False)
class DiffHunk:
    """One hunk. A file that is added, deleted, binary or given another mode is a single hunk, with no blocks."""

    path: str
    old: Content | None
    new: Content | None
    blocks: tuple[LineBlock, ...] = ()

    @property
    def changes(self) -> list[LineBlock]:
        return [block for block in self.blocks if block.changed]

    @property
    def line(self) -> int:
        return self.changes[0].new.start + 1 if self.blocks else 1


def hunks_of(path: str, old: Content | None, new: Content | None) -> list[DiffHunk]:
    if old and new and old.mode == new.mode != LINK:
        before, after = old.lines, new.lines
        if before is not None and after is not None:
            return [DiffHunk(path, old, new, blocks) for blocks in grouped_blocks(before, after)]
    return [DiffHunk(path, old, new)]


def grouped_blocks(old: Sequence[str], new: Sequence[str], context: int = CONTEXT) -> Iterator[tuple[LineBlock, ...]]:
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(context):
        yield tuple(LineBlock(range(a, b), range(c, d), kind != "equal") for kind, a, b, c, d in group)


def undone(hunks: Sequence[DiffHunk]) -> Content | None:
    """What a file holds once these of its hunks are undone."""
    old, new = hunks[0].old, hunks[0].new
    if old is None or new is None or not hunks[0].blocks:
        return old
    before, lines = old.lines or [], list(new.lines or [])
    for block in sorted((block for hunk in hunks for block in hunk.changes), key=lambda block: -block.new.start):
        lines[block.new.start : block.new.stop] = before[block.old.start : block.old.stop]
    return Content("".join(lines).encode(), new.mode)


def by_file(hunks: Iterable[DiffHunk]) -> dict[str, list[DiffHunk]]:
    files: dict[str, list[DiffHunk]] = {}
    for hunk in hunks:
        files.setdefault(hunk.path, []).append(hunk)
    return files


def read_content(file: Path) -> Content:
    mode = file.lstat().st_mode
    if stat.S_ISLNK(mode):
        return Content(os.fsencode(os.readlink(file)), LINK)
    return Content(file.read_bytes(), PROGRAM if mode & stat.S_IXUSR else FILE)


def fingerprints(tree: Path, prefix: str = "") -> dict[str, tuple[bytes, str]]:
    found = {}
    for entry in list(os.scandir(tree / prefix)):
        name = prefix + entry.name
        if not entry.is_dir(follow_symlinks=False):
            content = read_content(tree / name)
            found[name] = (hashlib.sha256(content.data).digest(), content.mode)
        elif not name.endswith(".dist-info"):  # a wheel's record of itself, whose name changes with every release
            found.update(fingerprints(tree, f"{name}/"))
    return found
