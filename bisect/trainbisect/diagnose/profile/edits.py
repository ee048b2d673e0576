"""Links a place to the hunk that edits its function, or the nearest function that calls it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from trainbisect.base.python_source import functions_in, parsed
from trainbisect.diagnose.hunks.comments import changes_only_comments
from trainbisect.diagnose.hunks.diff import Content, DiffHunk, hunks_of, read_content
from trainbisect.diagnose.hunks.patch import reported
from trainbisect.diagnose.profile.hotspots import Located
from trainbisect.diagnose.profile.stacks import Frame
from trainbisect.values.history import History
from trainbisect.values.records.profile import CodePlace
from trainbisect.values.revision import Revision

_Found = TypeVar("_Found", bound=CodePlace)


class Edits:
    def __init__(self, history: History, good: Revision, bad: Revision, places: Iterable[Located[CodePlace]]) -> None:
        paths = {frame.path for each in places for frame in each.frames if ".." not in Path(frame.path).parts}
        old, new = (_contents(history.source(side).tree, paths) if paths else {} for side in (good, bad))
        changed = (path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
        self._hunks = {path: _edits(path, old.get(path), new.get(path)) for path in changed}
        self._functions = cache(lambda content: list(functions_in(parsed(content.data))) if content else [])

    def linked(self, places: Sequence[Located[_Found]]) -> tuple[_Found, ...]:
        return tuple(map(self._linked, places))

    def _linked(self, place: Located[_Found]) -> _Found:
        for frame in place.frames:
            if touching := [hunk for hunk in self._hunks.get(frame.path, ()) if self._touches(hunk, frame, place)]:
                nearest = min(touching, key=lambda hunk: _distance(hunk, frame.line, place.is_growth))
                return replace(place.found, hunk=reported(nearest), hunk_function=frame.function)
        return place.found

    def _touches(self, hunk: DiffHunk, frame: Frame, place: Located[CodePlace]) -> bool:
        if not hunk.blocks or not _distance(hunk, frame.line, place.is_growth):
            return True
        sides = ((hunk.old, [block.old for block in hunk.changes]), (hunk.new, [block.new for block in hunk.changes]))
        return any(
            function.name == frame.function and function.first <= lines.stop and lines.start < function.last
            for content, changed in sides
            for function in self._functions(content)
            for lines in changed
            if lines
        )


def _edits(path: str, old: Content | None, new: Content | None) -> list[DiffHunk]:
    return [hunk for hunk in hunks_of(path, old, new) if not changes_only_comments(hunk)]


def _contents(tree: Path, paths: Iterable[str]) -> dict[str, Content]:
    return {path: read_content(tree / path) for path in paths if (tree / path).is_file()}


def _distance(hunk: DiffHunk, line: int, is_new: bool) -> int:
    spans = [block.new if is_new else block.old for block in hunk.changes]
    return min((max(0, each.start + 1 - line, line - each.stop) for each in spans), default=0)
