"""What a hunk's lines say: the functions that they lie in, and the names that they use and bind."""

import re
from dataclasses import dataclass
from functools import cache, cached_property

from trainbisect.base.python_source import Function, functions_in, parsed
from trainbisect.diagnose.hunks.diff import Content, DiffHunk

_NAME = re.compile(r"[^\W\d]\w*")
# What may bring names into being: an import, a definition with its parameters, an assignment, or an item of a list.
_BINDING = re.compile(r"\b(?:import|def|class|as|for)\b.*|^[ \t]*[\w., ()]+[ \t]*(?::|=(?!=)|,?[ \t]*$)", re.MULTILINE)
_FOREIGN = re.compile(r'\.\w+\b(?! *=[^=])|\b(?:import|from)\b.*|^ +"?\w+"?,[ \t]*$', re.MULTILINE)
_DEFINITION = re.compile(r"\b(?:def|class) (\w+)|^(\w+) *[:=]|\bself\.(\w+) *=(?!=)", re.MULTILINE)


def names_in(text: str) -> set[str]:
    return set(_NAME.findall(text))


@dataclass(frozen=True)
class HunkSide:
    """A hunk as it stands before the culprit, or after it."""

    text: str  # of the changed lines
    functions: frozenset[str]  # those that they lie in
    in_file: set[str]  # every name in that side's file

    @cached_property
    def names(self) -> set[str]:
        return names_in(self.text)

    @cached_property
    def bound(self) -> set[str]:
        return names_in(" ".join(_BINDING.findall(self.text)))

    @cached_property
    def defined(self) -> set[str]:
        """The names that code in other functions and files can reach."""
        return {name for groups in _DEFINITION.findall(self.text) for name in groups if name}

    @cached_property
    def foreign(self) -> set[str]:
        """The names that it has as attributes or in imports, and not as variables of its own."""
        return names_in(" ".join(_FOREIGN.findall(self.text))) - self.defined


class Outlines:
    """Reads each file once, and only when one of its hunks is asked about."""

    def __init__(self) -> None:
        self.sides = cache(self._sides)
        self._functions = cache(lambda content: list(functions_in(parsed(content.data))))
        self._names = cache(lambda content: names_in("".join(content.lines or ())))

    def functions(self, hunk: DiffHunk) -> frozenset[str]:
        old, new = self.sides(hunk)
        return old.functions | new.functions

    def _sides(self, hunk: DiffHunk) -> tuple[HunkSide, HunkSide]:
        old = self._side(hunk, hunk.old, [block.old for block in hunk.changes])
        return old, self._side(hunk, hunk.new, [block.new for block in hunk.changes])

    def _side(self, hunk: DiffHunk, content: Content | None, spans: list[range]) -> HunkSide:
        if content is None or not content.lines:
            return HunkSide("", frozenset(), set())
        changed = [at for span in spans for at in span] if hunk.blocks else range(len(content.lines))
        functions: list[Function] = self._functions(content) if hunk.path.endswith(".py") else []
        inside = (each.name for each in functions if not hunk.blocks or any(_overlaps(each, span) for span in spans))
        return HunkSide("".join(content.lines[at] for at in changed), frozenset(inside), self._names(content))


def _overlaps(function: Function, lines: range) -> bool:
    """No lines at all are a place between two, as where the other side inserts some."""
    return function.first <= lines.stop and lines.start < function.last
