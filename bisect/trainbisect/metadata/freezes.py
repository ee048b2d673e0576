"""Reads the output of `pip freeze`, as people save it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import redact
from trainbisect.base.text import read_text
from trainbisect.metadata.versions import parse_version

_LARGEST_BYTES = 2**24  # a lock file with every hash is a few megabytes
_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"
_TABLE_ROW = re.compile(rf"({_NAME})\s+(\d\S*)(?: pypi_0 pypi)?")  # of `pip list`, or one of pip's in `conda list`
_DECORATION = re.compile(r"Package\s+Version.*|[-\s]+|```\w*")
_EDITABLE_NAME = re.compile(rf"[#&]egg=({_NAME})|^# Editable .*\(({_NAME})==")


@dataclass(frozen=True)
class UnusableLine:
    number: int
    text: str
    reason: str
    package: str | None = None
    installs: bool = False  # it stands for a package, as opposed to an option or a stray message

    @property
    def name(self) -> str:
        return self.package or self.shown

    @property
    def shown(self) -> str:
        return redact(self.text)[:100]


@dataclass(frozen=True)
class Freeze:
    pins: Mapping[str, str]  # canonical name to version
    unusable: tuple[UnusableLine, ...] = ()


def read_freeze(path: Path) -> Freeze:
    try:
        text = read_text(path, _LARGEST_BYTES)
    except OSError as error:
        raise SetupError(
            f"{path} cannot be read: {error.strerror}", next_step="a file from `pip freeze`, or an environment's python"
        ) from None
    return parse_freeze(text, str(path))


def parse_freeze(text: str, name: str) -> Freeze:
    pins: dict[str, str] = {}
    unusable = []
    for number, line, previous in _lines(text):
        found = _pin(number, line, previous)
        if isinstance(found, UnusableLine):
            unusable.append(found)
        elif found and parse_version(pins.setdefault(*found)) != parse_version(found[1]):
            raise SetupError(
                f"{name} pins {found[0]} twice: to {pins[found[0]]}, and on line {number} to {found[1]}",
                next_step="keep the version that was installed",
            )
    if not pins:
        raise SetupError(
            f"{name} pins no package",
            *(f"line {each.number}, {each.shown}: {each.reason}" for each in unusable[:3]),
            next_step="make it with: pip list --format=freeze",
        )
    return Freeze(pins, tuple(unusable))


def _lines(text: str) -> Iterator[tuple[int, str, str]]:
    """Each line with content: its number, its text, and the line above, where pip describes an editable install."""
    held, first, previous = "", 0, ""
    # The zeros are from PowerShell's `>>`, which adds UTF-16 to a file in any other encoding.
    visible = re.sub("[\0\ufeff\u200b\x1a]", "", text)
    for number, raw in enumerate([*re.split(r"\r*\n|\r", visible), ""], 1):
        line = " ".join(re.sub(r"(?:^|\s)#.*", "", raw).split())
        first = first if held else number
        held += line.removesuffix("\\")
        if not line.endswith("\\"):
            if held.strip() and not _DECORATION.fullmatch(held):
                yield first, held.strip(), previous
            held = ""
        previous = raw


def _pin(number: int, line: str, previous: str) -> tuple[str, str] | UnusableLine | None:
    """None for a line that is meant for another platform."""

    editable = line.startswith(("-e", "--editable"))

    def unusable(reason: str, package: str | None = None) -> UnusableLine:
        name = package and str(canonicalize_name(package))
        return UnusableLine(number, line, reason, name, installs=editable or bool(name))

    if editable:
        named = _EDITABLE_NAME.search(line) or _EDITABLE_NAME.search(previous)
        return unusable("an editable install has no release", named and (named[1] or named[2]))
    if re.match(r"--?[a-z]", line):
        return unusable("pip's options are not followed; an index goes in --index-url")
    row = _TABLE_ROW.fullmatch(line)
    try:
        requirement = Requirement(f"{row[1]}=={row[2]}" if row else re.sub(r"\s*--hash[= ]\S+", "", line).rstrip(" ;,"))
    except InvalidRequirement:
        named = re.match(rf"({_NAME}) ?(?:[=<>@]| \d)", line)
        return unusable("it is not of the form name==version", named and named[1])
    if requirement.url:
        return unusable("it was installed from a file or an address, not from a release", requirement.name)
    if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
        return None
    versions = [each.version for each in requirement.specifier if each.operator in ("==", "===")]
    if len(versions) != 1 or parse_version(versions[0]) is None:
        return unusable("it does not say which version was installed", requirement.name)
    return str(canonicalize_name(requirement.name)), versions[0]
