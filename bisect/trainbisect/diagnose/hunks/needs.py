"""Which hunks must be undone together: going by the names in them, and by the errors of the trials that broke."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from trainbisect.diagnose.hunks.diff import DiffHunk
from trainbisect.diagnose.hunks.imports import ImportCheck
from trainbisect.diagnose.hunks.outline import Outlines
from trainbisect.values.metric import Failure

_Hunks = frozenset[DiffHunk]
_FRAME = re.compile(r'File "([^"]+)", line \d+, in (\S+)')
# Python quotes the name that is missing, and puts brackets after a function that was called wrongly.
_IN_ERROR = re.compile(r"""['"`](?:\w+\.)*(\w+)['"`](?! object)|(\w+)\(\)""")


class Needs:
    def __init__(self, hunks: Sequence[DiffHunk], roots: Sequence[str], outlines: Outlines) -> None:
        """`hunks` are those of the files that the workload loads. No other can break it."""
        self._hunks = [hunk for hunk in hunks if hunk.path.endswith(".py")]
        self._outlines = outlines
        self._check = ImportCheck(hunks, roots, outlines)
        self._learned: dict[DiffHunk, set[DiffHunk]] = defaultdict(set)
        # By name, since a major release has thousands of hunks: those that bring it into a file, or take it out.
        self._users: dict[str, list[DiffHunk]] = defaultdict(list)
        self._removers: dict[str, list[DiffHunk]] = defaultdict(list)
        for hunk in self._hunks:
            before, after = outlines.sides(hunk)
            for name in after.foreign - before.in_file:
                self._users[name].append(hunk)
            for name in before.defined - after.in_file:
                self._removers[name].append(hunk)
        self._by_names = cache(lambda hunk: set(self._guessed(hunk)))

    def can_run(self, hunks: _Hunks) -> bool:
        return not self._check.lacking(hunks)

    def completed(self, hunks: _Hunks) -> _Hunks:
        loaded = frozenset(self._hunks)
        while True:
            named = {other for hunk in hunks & loaded for other in self._by_names(hunk) | self._learned[hunk]} - hunks
            if not (more := named or self._check.lacking(hunks)):
                return hunks
            hunks |= more

    def learn(self, hunks: _Hunks, failure: Failure) -> None:
        """From the first of the error's leads that has both hunks that were undone and others that were not."""
        for related in self._leads(hunks, failure):
            if (undone := hunks.intersection(related)) and (others := set(related) - hunks):
                for hunk in undone:
                    self._learned[hunk] |= others
                return

    def _guessed(self, hunk: DiffHunk) -> Iterator[DiffHunk]:
        """Those that use what it brought, and those that removed what it used to use."""
        old, new = self._outlines.sides(hunk)
        for name in (new.defined | _module_name(hunk, hunk.old is None)) - old.in_file:
            yield from self._users.get(name, ())
        for name in old.foreign - new.in_file:
            yield from self._removers.get(name, ())

    def _leads(self, undone: _Hunks, failure: Failure) -> Iterator[Collection[DiffHunk]]:
        frames = _FRAME.findall(_traceback_of(failure))[::-1]
        in_files = [[hunk for hunk in self._hunks if file.endswith(f"/{hunk.path}")] for file, _ in frames]
        in_frames = [
            [hunk for hunk in hunks if self._is_in(hunk, function)]
            for (_, function), hunks in zip(frames, in_files, strict=True)
        ]
        names = {name for groups in _IN_ERROR.findall(failure.text) for name in groups if name}
        called = self._in_functions(names)
        moved = [hunk for hunk in self._hunks if names & self._moved(hunk)]
        on_the_way = {hunk for hunks in in_frames for hunk in hunks}
        defining = {hunk for hunk in moved if any(names & side.defined for side in self._outlines.sides(hunk))}
        yield (on_the_way | defining | called).intersection(moved)
        yield moved
        so_far = called
        for hunks in in_frames:
            calls = {name for hunk in undone.intersection(hunks) for name in self._outlines.sides(hunk)[0].names}
            yield so_far | undone.intersection(hunks) | self._in_functions(calls)
            yield (so_far := so_far | set(hunks))
        yield from filter(None, in_files)

    def _in_functions(self, names: set[str]) -> set[DiffHunk]:
        """But for the methods that every class has."""
        names = names - {"__init__", "forward"}
        return {
            hunk
            for hunk in self._hunks
            if any(each.rpartition(".")[2] in names for each in self._outlines.functions(hunk))
        }

    def _moved(self, hunk: DiffHunk) -> set[str]:
        old, new = self._outlines.sides(hunk)
        return (old.names ^ new.names) | _module_name(hunk, hunk.old is None or hunk.new is None)

    def _is_in(self, hunk: DiffHunk, function: str) -> bool:
        functions = self._outlines.functions(hunk)
        return (
            not functions if function == "<module>" else any(each.rpartition(".")[2] == function for each in functions)
        )


def _module_name(hunk: DiffHunk, wanted: bool) -> set[str]:
    path = PurePosixPath(hunk.path)
    return {path.parent.name if path.stem == "__init__" else path.stem} if wanted else set()


def _traceback_of(failure: Failure) -> str:
    with suppress(OSError):
        if failure.log:
            return Path(failure.log).read_text(encoding="utf-8", errors="replace")
    return failure.detail
