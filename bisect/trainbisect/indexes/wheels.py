"""Which of a release's files an installer takes on this machine."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

MINORS = range(8, 24)  # of Python 3


def best_wheel(files: Iterable[DistributionPackage], minor: int) -> DistributionPackage | None:
    ranked = [(rank, file) for file in files if (rank := _rank(file, minor)) is not None]
    return min(ranked, key=lambda each: each[0])[1] if ranked else None


def minors_served(files: Iterable[DistributionPackage]) -> tuple[int, ...]:
    """The versions of Python 3 that can install one of these without a compiler."""
    return tuple(sorted({minor for file in files for minor in MINORS if _rank(file, minor) is not None}))


def is_pure(file: DistributionPackage) -> bool:
    return file.filename.endswith("-none-any.whl")


def _rank(file: DistributionPackage, minor: int) -> int | None:
    try:
        tags = parse_wheel_filename(file.filename)[3]
    except InvalidWheelFilename:
        return None
    return min((_ranks(minor)[tag] for tag in tags if tag in _ranks(minor)), default=None)


@cache
def _ranks(minor: int) -> dict[Tag, int]:
    name = f"cp3{minor}"
    tags = [*cpython_tags((3, minor), [name]), *compatible_tags((3, minor), name)]
    return {tag: rank for rank, tag in reversed(list(enumerate(tags)))}
