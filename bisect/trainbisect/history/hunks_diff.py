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
class Run:
    """Lines that are the same on both sides, or that replace one another. Counted from 0."""

    old: range
    new: range
    changed: bool


@dataclass(frozen=True, eq=False)
class Piece:
    """One hunk. A file that is added, deleted, binary or given another mode is a single piece, with no runs."""

    path: str
    old: Content | None
    new: Content | None
    runs: tuple[Run, ...] = ()

    @property
    def changes(self) -> list[Run]:
        return [run for run in self.runs if run.changed]

    @property
    def line(self) -> int:
        return self.changes[0].new.start + 1 if self.runs else 1


def pieces_of(path: str, old: Content | None, new: Content | None) -> list[Piece]:
    if old and new and old.mode == new.mode != LINK:
        before, after = old.lines, new.lines
        if before is not None and after is not None:
            return [Piece(path, old, new, runs) for runs in grouped_runs(before, after)]
    return [Piece(path, old, new)]


def grouped_runs(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[Run, ...]]:
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT):
        yield tuple(Run(range(a, b), range(c, d), kind != "equal") for kind, a, b, c, d in group)


def undone(pieces: Sequence[Piece]) -> Content | None:
    """What a file holds once these of its pieces are undone."""
    old, new = pieces[0].old, pieces[0].new
    if old is None or new is None or not pieces[0].runs:
        return old
    before, lines = old.lines or [], list(new.lines or [])
    for run in sorted((run for piece in pieces for run in piece.changes), key=lambda run: -run.new.start):
        lines[run.new.start : run.new.stop] = before[run.old.start : run.old.stop]
    return Content("".join(lines).encode(), new.mode)


def by_file(pieces: Iterable[Piece]) -> dict[str, list[Piece]]:
    files: dict[str, list[Piece]] = {}
    for piece in pieces:
        files.setdefault(piece.path, []).append(piece)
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
