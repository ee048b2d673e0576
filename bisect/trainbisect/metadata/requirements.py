"""Parses requirements, and says whether one applies and is met."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from trainbisect.base.errors import SetupError


def parse_requirement(line: str) -> Requirement:
    try:
        return Requirement(line)
    except InvalidRequirement:
        raise SetupError(f"{line!r} is not a requirement", next_step="write it like 'peft' or 'torch==2.3.1'") from None


@cache
def requirement_name(line: str) -> str:
    return canonicalize_name(parse_requirement(line).name)


def valid_requirements(lines: Iterable[str]) -> Iterator[Requirement]:
    """Old releases have some that installers once let pass. Those are left out."""
    for line in lines:
        with suppress(InvalidRequirement):
            yield Requirement(line)


def applies(requirement: Requirement, python_version: str) -> bool:
    minor = ".".join(python_version.split(".")[:2])
    facts = {"python_version": minor, "python_full_version": python_version, "extra": ""}
    return requirement.marker is None or requirement.marker.evaluate(facts)


def contradicts(pin: str, requirements: Iterable[str]) -> bool:
    """Whether one of them refuses the version that is pinned."""
    own = [parse_requirement(line) for line in requirements if requirement_name(line) == requirement_name(pin)]
    versions = [clause.version for clause in parse_requirement(pin).specifier] if own else []
    return not all(each.marker or is_met(each, version) for each in own for version in versions)


def is_met(requirement: Requirement, version: str | None) -> bool:
    try:
        return version is not None and requirement.specifier.contains(version, prereleases=True)
    except InvalidVersion:
        return not requirement.specifier
