"""A revision, and its source on disk."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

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
