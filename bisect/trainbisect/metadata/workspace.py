"""What a checkout adds to a project's own metadata: its lock file, its dependencies' sources, and its siblings."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from trainbisect.base.errors import SetupError
from trainbisect.metadata.lock_files import LOCK_FILES, lock_file_in, read_pins
from trainbisect.metadata.requirements import contradicts, requirement_name
from trainbisect.metadata.sources import DependencySources, read_sources
from trainbisect.metadata.tree import describe, reading
from trainbisect.values.revision import Project, Source

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
PACKAGING_FILES = (*_PROJECT_FILES, *LOCK_FILES)
COMPILED_SOURCES = (
    *(".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".cu", ".cuh", ".hip", ".pyx", ".pxd", ".rs", ".go", ".f90"),
    *("Makefile", "CMakeLists.txt", ".cmake", "meson.build", "Cargo.toml", "Cargo.lock"),
)
# A project in one of these is a sibling only if it is declared as one.
_NO_SIBLINGS = re.compile(r"[._].*|tests?|testing|docs?|examples?|templates?|vendor(ed)?|third[-_]?party|node_modules")
_DEEPEST_SIBLING = 3  # as in libs/partners/openai


def describe_checkout(tree: Path, cache: Path) -> Source:
    source = describe(tree, cache)
    tree, sources = source.tree, _sources_of(source.tree)
    locked: tuple[str, ...] = ()
    if lock := lock_file_in(tree):
        with reading(lock.name):
            locked = read_pins(lock)
    pinned = {str(canonicalize_name(each.name)): each.url for each in map(Requirement, locked) if each.url}
    siblings = {each.project.canonical_name: each for each in _siblings(source, sources, cache)}
    theirs = {name: _sources_of(each.tree) for name, each in siblings.items()}
    members = [name for name, each in siblings.items() if each.tree in sources.members]
    projects = {
        name: _with_sources(each.project, {**theirs[name].urls, **sources.urls, **pinned}, theirs[name].required)
        for name, each in siblings.items()
    }
    # A workspace that is no project itself installs all of its members.
    required = [*sources.required, *(() if source.project.name else members)]
    overrides = {requirement_name(line): line for line in sources.overrides}
    kept = tuple(overrides.get(requirement_name(line), line) for line in source.project.requirements)
    project = _with_sources(replace(source.project, requirements=kept), {**sources.urls, **pinned}, required)
    project = replace(
        _kept_apart(project, sources, members),
        locked=tuple(line for line in locked if not contradicts(line, project.requirements)),  # not locked again
        siblings=tuple(_kept_apart(each, theirs[name]) for name, each in projects.items()),
    )
    laid = tuple(replace(each, project=projects[name]) for name, each in siblings.items())
    return replace(source, project=project, siblings=laid)


def _kept_apart(project: Project, sources: DependencySources, members: Iterable[str] = ()) -> Project:
    """With the packages that it takes from a folder, or from an index of their own."""
    return replace(project, local=tuple(sorted({*members, *sources.folders})), indexes=sources.indexes)


def _sources_of(folder: Path) -> DependencySources:
    with reading("pyproject.toml"):
        return read_sources(folder)


def _siblings(source: Source, sources: DependencySources, cache: Path) -> list[Source]:
    """A declared one comes first, where two have one name."""
    tree, found = source.tree, {source.project.canonical_name: source, "": source}
    declared = [Path(os.path.normpath(each)) for each in (*sources.members, *filter(None, sources.folders.values()))]
    for folder in dict.fromkeys([*declared, *_projects_below(tree, _DEEPEST_SIBLING)]):
        if folder != tree and folder.is_relative_to(tree) and folder.is_dir():
            with suppress(*() if folder in declared else (SetupError,)):
                sibling = describe(folder, cache)
                found.setdefault(sibling.project.canonical_name, sibling)
    return [each for each in found.values() if each is not source]


def _projects_below(folder: Path, depth: int) -> Iterator[Path]:
    entries = (each for each in os.scandir(folder) if each.is_dir(follow_symlinks=False))
    for path in sorted(Path(each) for each in entries if not _NO_SIBLINGS.fullmatch(each.name.lower())):
        if (path / "__init__.py").exists():
            continue
        if any((path / name).is_file() for name in _PROJECT_FILES):
            yield path
        elif depth > 1:
            yield from _projects_below(path, depth - 1)


def _with_sources(project: Project, urls: Mapping[str, str], required: Iterable[str]) -> Project:
    def rewritten(lines: Iterable[str]) -> tuple[str, ...]:
        return tuple(_from_url(line, urls) for line in lines) if urls else tuple(lines)

    extras = {name: rewritten(lines) for name, lines in project.extras.items()}
    return replace(project, requirements=rewritten((*project.requirements, *required)), extras=extras)


def _from_url(line: str, urls: Mapping[str, str]) -> str:
    requirement = Requirement(line)
    if url := urls.get(canonicalize_name(requirement.name)):
        extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
        return f"{requirement.name}{extras} @ {url}" + (f" ; {requirement.marker}" if requirement.marker else "")
    return line
