"""Which known name a wrong one may stand for."""

import difflib
from collections.abc import Iterable, Sequence


def likely_meant(word: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    by_lower = {each.lower(): each for each in known}
    return next((by_lower[each] for each in difflib.get_close_matches(word.lower(), by_lower, 1, likeness)), None)


def nearest_name(word: str, known: Sequence[str]) -> str:
    """However unlike it is."""
    return likely_meant(word, known, likeness=0) or known[0]
