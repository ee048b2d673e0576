"""Where a project takes those of its dependencies that are not on the usual index, by uv's or Poetry's table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli
from packaging.markers import Marker
from packaging.utils import canonicalize_name

from trainbisect.base.text import read_text
from trainbisect.metadata.project import requirement_lines
from trainbisect.metadata.pyproject import Table, table_in


@dataclass(frozen=True)
class DependencySources:
    """By canonical name."""

    members: tuple[Path, ...] = ()  # the folders of its workspace
    folders: Mapping[str, Path | None] = field(default_factory=dict)  # None for one of the members
    urls: Mapping[str, str] = field(default_factory=dict)
    indexes: Mapping[str, str] = field(default_factory=dict)
    required: tuple[str, ...] = ()  # Poetry's folders, which are not among the project's requirements
    overrides: tuple[str, ...] = ()  # these take the place of its requirements of the same names


def read_sources(folder: Path) -> DependencySources:
    path = folder / "pyproject.toml"
    tool = table_in(tomli.loads(read_text(path)), "tool") if path.is_file() else {}
    uv, poetry = table_in(tool, "uv"), table_in(tool, "poetry")
    of_poetry = dict(_entries(table_in(poetry, "dependencies")))
    entries = of_poetry | dict(_entries(table_in(uv, "sources")))
    indexes = {each.get("name"): each.get("url") for each in (*uv.get("index", ()), *poetry.get("source", ()))}
    members, excluded = (
        {each for pattern in table_in(uv, "workspace").get(key, ()) for each in _matching(folder, pattern)}
        for key in ("members", "exclude")
    )
    return DependencySources(
        members=tuple(sorted(members - excluded)),
        folders={
            name: folder / each["path"] if "path" in each else None
            for name, each in entries.items()
            if "path" in each or each.get("workspace")
        },
        urls={name: url for name, each in entries.items() if (url := url_of(each))},
        indexes={name: url for name, each in entries.items() if (url := indexes.get(_index_of(each)))},
        required=tuple(name for name, each in of_poetry.items() if "path" in each and not each.get("optional")),
        overrides=requirement_lines(uv.get("override-dependencies", ())),
    )


def url_of(entry: Table) -> str | None:
    """Of an entry that names a repository or an archive, as a requirement spells it."""
    inside = f"#subdirectory={entry['subdirectory']}" if entry.get("subdirectory") else ""
    if "git" not in entry:
        return entry["url"] + inside if "url" in entry else None
    reference = entry.get("rev") or entry.get("tag") or entry.get("branch")
    return f"git+{entry['git'].removeprefix('git+')}" + (f"@{reference}" if reference else "") + inside


def _entries(table: Table) -> Iterator[tuple[str, Table]]:
    """Of several for one package, the first that is meant for this machine."""
    for name, given in table.items():
        entries: list[Any] = given if isinstance(given, list) else [given]
        here = (each for each in entries if isinstance(each, dict) and _is_for_here(each))
        if entry := next(here, None):
            yield canonicalize_name(name), entry


def _is_for_here(entry: Table) -> bool:
    marker = entry.get("marker") or entry.get("markers")
    return not marker or Marker(marker).evaluate({"extra": ""})


def _index_of(entry: Table) -> str:
    return str(entry.get("index") or entry.get("source") or "")


def _matching(folder: Path, pattern: str) -> Iterator[Path]:
    is_inside = Path(pattern).parts and not Path(pattern).is_absolute()
    return filter(Path.is_dir, folder.glob(str(Path(pattern))) if is_inside else ())
