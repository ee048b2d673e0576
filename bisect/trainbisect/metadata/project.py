"""What a tree's packaging files declare, whichever file says it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from trainbisect.base.text import read_text


@dataclass(frozen=True)
class ProjectMetadata:
    """A field is None, or empty, where the file does not set it."""

    name: str | None = None
    version: str | None = None
    requirements: tuple[str, ...] | None = None
    extras: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    requires_python: str = ""
    roots: tuple[str, ...] = ()  # folders that hold packages
    packages: tuple[str, ...] = ()  # top-level packages and modules, where they are listed
    folders: Mapping[str, str] = field(default_factory=dict)  # packages whose folder is given by name
    compiled: bool = False

    def over(self, other: "ProjectMetadata") -> "ProjectMetadata":
        """This one, with its gaps filled from another."""
        merged = {item.name: getattr(self, item.name) or getattr(other, item.name) for item in fields(self)}
        merged["requirements"] = other.requirements if self.requirements is None else self.requirements
        return ProjectMetadata(**merged)


def requirement_lines(value: str | Iterable[str]) -> tuple[str, ...]:
    """The requirements among lines that may also hold comments, pip's options and paths."""
    text = value if isinstance(value, str) else "\n".join(value)
    requirements = []
    for raw in re.sub(r"\\\r?\n", " ", text).splitlines():
        line = re.split(r"(?:^|\s)(?:#|--?[a-z])", raw)[0].strip()
        try:
            requirements.append(str(Requirement(line)))
        except InvalidRequirement:
            # Old installers took versions such as ">=1.0.*" that today's refuse. The package is still needed.
            if name := re.match(r"([A-Za-z0-9][\w.-]*)\s*\(?[<>=!~]", line):
                requirements.append(name[1] + "".join(line.partition(";")[1:]))
    return tuple(requirements)


def read_requirements(path: Path, seen: frozenset[Path] = frozenset()) -> tuple[str, ...]:
    if path.resolve() in seen or not path.is_file():
        return ()
    text = read_text(path)
    included = re.findall(r"(?m)^\s*(?:-r|--requirement)[\s=]*(\S+)", text)
    inherited = (line for name in included for line in read_requirements(path.parent / name, seen | {path.resolve()}))
    return (*inherited, *requirement_lines(text))


def with_marker(requirement: str, marker: str) -> str:
    if not marker:
        return requirement
    parsed = Requirement(requirement)
    combined = f"({parsed.marker}) and ({marker})" if parsed.marker else marker
    parsed.marker = None
    return str(Requirement(f"{parsed} ; {combined}"))


def top_level(names: Iterable[str]) -> tuple[str, ...]:
    tops = (re.split(r"[./]", name.strip())[0] for name in names)
    return tuple(dict.fromkeys(top for top in tops if top.isidentifier()))
