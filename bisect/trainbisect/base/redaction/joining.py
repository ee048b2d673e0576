"""Reads a text without what a printer puts into the middle of a secret, or between it and its name."""

import re
from bisect import bisect_left, bisect_right

_INSERTED = re.compile(
    r"\x1b\[[\d;]{0,40}m"  # a colour
    r"|['\"]\r?\n(?:\[\w{1,20}\]:)?[ \t]{1,200}b?['\"]"  # where pprint, or a person, cuts a string into lines
    r"|(?<! ) {0,200}[|│┃]\r?\n[|│┃] {2,200}[|│┃] "  # where a table's cell goes on in the next row
)


class Joined:
    def __init__(self, original: str) -> None:
        self.text = _INSERTED.sub("", original)
        self._places: list[int] = []  # in `text`, where something was taken out
        self._taken = [0]  # how much, before each of those and in all
        for inserted in _INSERTED.finditer(original):
            self._places.append(inserted.start() - self._taken[-1])
            self._taken.append(self._taken[-1] + len(inserted[0]))

    def in_original(self, start: int, end: int) -> tuple[int, int]:
        return start + self._taken[bisect_right(self._places, start)], end + self._taken[bisect_left(self._places, end)]
