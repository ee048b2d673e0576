"""A revision, and its source on disk."""

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version


@dataclass(frozen=True)
class Revision:
    """A commit, a release, or an environment on the way from one to another."""

    id: str  # a full hash, or a version
    date: datetime  # when it was committed or uploaded, with a time zone
    is_commit: bool = True
    subject: str = ""
    author: str = ""
    url: str | None = None
    pull_request_url: str | None = None
    parents: tuple[str, ...] = ()
    title: str | None = None  # shown in place of the id
    is_environment: bool = False  # its date then means nothing

    def __post_init__(self) -> None:
        if self.date.tzinfo is None:
            raise ValueError("a date needs a time zone")

    @property
    def is_release(self) -> bool:
        return not (self.is_commit or self.is_environment)

    @property
    def version(self) -> Version | None:
        """Of a release. This orders releases, since a fix for an old series can be uploaded after a newer one."""
        with suppress(InvalidVersion):
            return Version(self.id) if self.is_release else None
        return None

    @property
    def noun(self) -> str:
        return "commit" if self.is_commit else "environment" if self.is_environment else "release"

    @property
    def label(self) -> str:
        return self.title or (self.id[:9] if self.is_commit else self.id)

    def check_out(self, source_of: Callable[["Revision"], "Source"]) -> "Source":
        """Put it on disk with a history's `source`. A revision that is another one with edits overrides this."""
        return source_of(self)


@dataclass(frozen=True)
class Project:
    """What one revision says about itself."""

    name: str | None  # None without packaging metadata
    version: str | None = None
    requirements: tuple[str, ...] = ()
    extras: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    requires_python: str = ""
    wheel_minors: tuple[int, ...] = ()  # for a compiled release: the versions of Python 3 that need no compiler
    locked: tuple[str, ...] = ()  # its lock file's pins, as requirements
    siblings: tuple["Project", ...] = ()  # the other projects in its tree
    local: tuple[str, ...] = ()  # the packages that it takes from a folder, and never from an index
    indexes: Mapping[str, str] = field(default_factory=dict)  # those that it takes from one index, with its URL

    @property
    def canonical_name(self) -> str:
        return canonicalize_name(self.name or "")


@dataclass(frozen=True)
class FollowedTree:
    """A working tree of the user's. A run sees the revision's files in place of those that git tracks there."""

    top: Path
    names: frozenset[str]  # the files that follow the revision, those that it lacks included
    differing: tuple[str, ...]  # those of them that the working tree has in another state
    git_files: tuple[Path, ...] = ()  # as in WorkingTree


@dataclass(frozen=True)
class CommitFiles:
    """What a commit's tree holds. It is empty for any other revision."""

    files: Mapping[str, str] = field(default_factory=dict, repr=False)  # each name, with an id of its content
    missing: Mapping[str, str] = field(default_factory=dict)  # likewise, the submodules and LFS files that are not here
    linked: tuple[str, ...] = ()  # the LFS files, which are links into the user's store
    git_files: tuple[Path, ...] = ()  # what a working tree's would hold, were the commit checked out there


@dataclass(frozen=True)
class Source:
    tree: Path
    import_roots: tuple[Path, ...]  # what goes on PYTHONPATH
    packages: tuple[str, ...]  # the top-level names that the revision provides
    project: Project
    # Set when the tree cannot be imported as it lies (compiled code): a folder or a requirement to install.
    install: str | None = None
    # Top-level packages of the range's ends that this revision lacks. An installed copy must not be imported instead.
    dropped: tuple[str, ...] = ()  # the good end has them
    not_yet: tuple[str, ...] = ()  # only the bad end has them
    siblings: tuple["Source", ...] = ()  # the other projects in its tree
    commit: CommitFiles = field(default_factory=CommitFiles)
    followed: tuple[FollowedTree, ...] = ()
    uncommitted: tuple[str, ...] = ()  # those of its files whose copy in a working tree has edits, which no run sees

    def with_siblings(self, names: Collection[str]) -> "Source":
        """The siblings of these names can be imported too, and the others are left out."""
        used = tuple(each for each in self.siblings if each.project.canonical_name in names)
        roots = dict.fromkeys(root for each in (self, *used) for root in each.import_roots)
        packages = dict.fromkeys(name for each in (self, *used) for name in each.packages)
        return replace(self, import_roots=tuple(roots), packages=tuple(packages), siblings=used)

    def name_of(self, path: str | Path) -> str | None:
        """The commit's name for a file that a run sees as the commit has it: in its tree, or in a working tree."""
        if not self.commit.files:
            return None
        if Path(path).is_relative_to(self.tree):
            return str(Path(path).relative_to(self.tree))
        real = Path(os.path.realpath(path))
        inside = ((each, str(real.relative_to(each.top))) for each in self.followed if real.is_relative_to(each.top))
        return next((name for each, name in inside if name in each.names), None)
