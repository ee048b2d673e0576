"""Revisions, their source, and the history that orders them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Protocol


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
    def noun(self) -> str:
        return "commit" if self.is_commit else "environment" if self.is_environment else "release"

    @property
    def label(self) -> str:
        return self.title or (self.id[:9] if self.is_commit else self.id)


@dataclass(frozen=True)
class Project:
    """What one revision says about itself."""

    name: str | None  # None without packaging metadata
    version: str | None = None
    requirements: tuple[str, ...] = ()
    extras: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    requires_python: str = ""


@dataclass(frozen=True)
class Source:
    """One revision on disk."""

    tree: Path
    import_roots: tuple[Path, ...]  # what goes on PYTHONPATH
    packages: tuple[str, ...]  # the top-level names that the revision provides
    project: Project
    # Set when the tree cannot be imported as it lies (compiled code): a folder or a requirement to install.
    install: str | None = None
    # Packages that it lacks and the range's good end has, or only its bad end. No other copy may stand in for them.
    dropped: tuple[str, ...] = ()
    not_yet: tuple[str, ...] = ()


class History(Protocol):
    """An ordered line of revisions. Methods raise SetupError for bad input."""

    @property
    def name(self) -> str:
        """The repository or the package, as the user would give it, without credentials."""

    def resolve(self, name: str) -> Revision: ...

    def between(self, good: str, bad: str) -> Sequence[Revision]:
        """Both ends and everything between them, oldest first. Always two or more."""

    def merged_by(self, revision: Revision) -> Sequence[Revision]:
        """For a merge, the branch that it brought in, from the fork point to the tip. Otherwise empty."""

    def source(self, revision: Revision) -> Source:
        """Put the revision on disk, pristine. The folder is good until the next call."""

    def close(self) -> None: ...
