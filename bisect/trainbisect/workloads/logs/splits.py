"""Which data a printed value is of, where its line says so and its name does not."""

import re

from trainbisect.workloads.logs.pairs import NamedNumber

_HELD_OUT = r"eval(?:uation|uating)?|val(?:id(?:ation|ating)?)?|test(?:ing)?"
_IN_A_NAME = re.compile(rf"(?i)(?<![a-z])(?:(?P<held_out>{_HELD_OUT}|dev)|train(?:ing)?)(?![a-z])")
# Not a part of a path, a flag or an identifier.
_IN_A_LINE = re.compile(rf"(?i)(?<![\w/.-])(?:{_HELD_OUT}|train(?:ing)?)(?![\w/=-]|\.\w)")
TRAIN = "train"


def is_held_out(name: str) -> bool:
    return any(word["held_out"] for word in _IN_A_NAME.finditer(name))


def split_of(word: str) -> str:
    """A value that has no such word is taken for the training's."""
    return word.lower()[:3] if is_held_out(word) else TRAIN


def mark_splits(line: str, pairs: list[NamedNumber]) -> None:
    """In "Train Loss: 1 Acc: 2 | Val Loss: 3 Acc: 4", each Acc is of the split that was named last."""
    words = list(_IN_A_LINE.finditer(line))
    for pair in reversed(pairs):
        while words and words[-1].start() > pair.start:
            words.pop()
        if words and not pair.within and not _IN_A_NAME.search(pair.name) and pair.is_measured:
            pair.split = words[-1][0]
