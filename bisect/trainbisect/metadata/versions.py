"""Release numbers as people type them."""

from bisect import bisect_left
from collections.abc import Iterable

from packaging.version import InvalidVersion, Version


def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def nearest(wanted: Version | None, known: Iterable[Version]) -> str:
    """A few versions on each side of the wanted one, or else the newest."""
    ordered = sorted(set(known))
    place = len(ordered) if wanted is None else bisect_left(ordered, wanted)
    return ", ".join(str(version) for version in ordered[max(place - 2, 0) : place + 2])
