"""Chooses one combination of a benchmark's parameters. asv knows each value by its `repr`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence


class UnknownParameter(Exception):
    """The benchmark has no parameter of this name, or not with the value that was asked for."""

    def __init__(self, name: str) -> None:
        self.name = name


def choose(
    names: Sequence[str], choices: Sequence[Sequence[str]], given: Mapping[str, str]
) -> tuple[int, list[tuple[str, str, bool]]]:
    """asv's number for the combination; and each parameter's name, its value, and whether that was given."""
    # Results that lack benchmarks.json know a parameter only by its position.
    known = {**{f"param{number}": name for number, name in enumerate(names, 1)}, **{name: name for name in names}}
    for name in sorted(set(given) - set(known)):
        raise UnknownParameter(name)
    asked = {known[name]: value for name, value in given.items()}
    index, chosen = 0, []
    for name, values in zip(names, choices):
        position = _position(asked[name], values) if name in asked else _default(values)
        if position is None:
            raise UnknownParameter(name)
        index = index * len(values) + position
        chosen.append((name, _without_addresses(values[position]), name in asked))
    return index, chosen


def _position(text: str, values: Sequence[str]) -> int | None:
    """The strictest reading wins, since a benchmark may have both 1 and '1'."""
    for spelling in (str, _unquoted, _loosely, _as_number):
        spelled = [spelling(value) for value in values]
        if spelling(text) is not None and spelling(text) in spelled:
            return spelled.index(spelling(text))
    if re.fullmatch(r"#[0-9]+", text) and 1 <= int(text[1:]) <= len(values):
        return int(text[1:]) - 1
    return None


def _default(values: Sequence[str]) -> int | None:
    """Numbers are mostly sizes, and overhead hides the least of a change at the largest."""
    numbers = [number for number in map(_as_number, values) if number is not None]
    if not values:
        return None
    return numbers.index(max(numbers)) if len(numbers) == len(values) else 0


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r"'.*'|\".*\"", text) else text


def _loosely(text: str) -> str:
    """Nobody types the quotes and spaces in a tuple in one way."""
    return re.sub(r"""[\s'"]""", "", _without_addresses(text))


def _without_addresses(text: str) -> str:
    return re.sub(r" at 0x[0-9a-f]+", "", text)


def _as_number(text: str) -> float | None:
    try:
        return float(re.sub(r"^np\.\w+\((.*)\)$", r"\1", text))  # NumPy 2 writes np.int64(100), and NumPy 1 100
    except ValueError:
        return None
