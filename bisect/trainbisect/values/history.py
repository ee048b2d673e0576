"""The interface of a history, one of the three plug-in points."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.values.revision import Revision, Source

# For each commit: each file that it edits, with the names of the edited functions ("" for code outside any).
Edits = Mapping[str, Mapping[str, set[str]]]


@dataclass(frozen=True)
class Rewrite:
    """A revision that edits the lines of an earlier edit, or those next to them."""

    index: int  # in the path that was followed
    overlaps: bool = True  # False if it only edits next to them
    likeness: float = 0.0  # to an exact reversal, from 0 to 1


@dataclass(frozen=True)
class WorkingTree:
    """A checkout of the project on the user's machine, as it is now."""

    top: Path  # with no symbolic link in it
    files: Mapping[str, str]  # as in CommitFiles, for the commit that is checked out
    uncommitted: frozenset[str]  # those of them that have been edited or deleted since
    converted: frozenset[str] = frozenset()  # those that git passes through a filter, as git-crypt's, or re-encodes
    git_files: tuple[Path, ...] = ()  # the file that names its commit, and its index


class History(ABC):
    """Revisions in order. Methods raise SetupError for bad input. The defaults suit a history without branches."""

    name: str  # the repository or the package, as the user would give it, without credentials

    @abstractmethod
    def resolve(self, name: str) -> Revision: ...

    @abstractmethod
    def between(self, good: str, bad: str) -> Sequence[Revision]:
        """Both ends and everything between them, oldest first. Always two or more."""

    @abstractmethod
    def source(self, revision: Revision) -> Source:
        """Put the revision on disk, unmodified. The next call may overwrite the folder."""

    def copy(self) -> "History":
        """The same history, whose `source` overwrites no folder of this one's. Close it too."""
        return self

    def merged_by(self, revision: Revision) -> Sequence[Revision]:
        """For a merge, the branch that it brought in, from the fork point to the tip."""
        return []

    def first_parents(self, revision: Revision) -> Sequence[str]:
        """The ids of the commits that lead to it along first parents, oldest first and ending with its own."""
        return [revision.id]

    def merge_base(self, first: Revision, second: Revision) -> Revision | None:
        """The newest revision that both contain."""
        return None

    def contains(self, revision: Revision, other: Revision) -> bool:
        """Where there are branches: whether `other` is this revision or one of its ancestors."""
        return False

    def rewrites(self, path: Sequence[Revision]) -> list[Rewrite] | None:
        """Follow the lines that differ between the first two revisions through the others, which need not be related.

        None where the history cannot tell.
        """
        return None

    def edits(self, good: Revision, bad: Revision, paths: Collection[str]) -> Edits:
        """What the commits after `good`, up to `bad`, do to these files."""
        return {}

    def working_trees(self, paths: Collection[Path], ends: Sequence[Revision]) -> Sequence[WorkingTree]:
        """The user's checkouts of this project in which any of these paths lie."""
        return ()

    def with_held(self, source: Source, held: Mapping[str, Path]) -> Source:
        """Copy these files and folders into the revision's tree, each under its name."""
        return source

    def text_of(self, revision: Revision, name: str) -> str:
        """Of one of a commit's files. Empty if it has no such file."""
        return ""

    def accepted(self, base: Revision, head: Revision) -> Mapping[str, Revision]:
        """The metrics and files whose change a revision after `base`, up to `head`, declares to be intended."""
        return {}

    def edited_among(self, old: Revision, new: Revision, files: Collection[str]) -> list[str]:
        """Those of these files in the user's working tree that differ between the two revisions."""
        return []

    def uncommitted(self, revisions: Collection[Revision], read: Collection[str]) -> list[str]:
        """The files that the user has edited on top of one of these revisions. `read` are those that the runs read."""
        return []

    def lasting_name(self, name: str, revision: Revision) -> str:
        """What will still mean this revision tomorrow and in another clone. `name` is what the user called it."""
        return revision.id

    def from_another_revision(self, revision: Revision, files: Collection[str]) -> list[str]:
        """Those of these files that come from a working tree at another revision, and differ in this one."""
        return []

    def repository_url(self, revision: Revision) -> str | None:
        """For a release, where its commits are kept."""
        return None

    def public_url(self, revisions: Sequence[Revision]) -> str | None:
        """Where anybody can fetch these commits, with no account. It asks the server."""
        return None

    @property
    def notes(self) -> Sequence[str]:
        """What a reader of a report must be told about these revisions."""
        return ()

    def download_bytes(self, revision: Revision) -> int | None:
        """What `source` would have to fetch, or None where that is not known."""
        return 0

    def close(self) -> None:
        """Release its folders and connections."""


def empty_range(good: str, bad: str) -> SetupError:
    return SetupError(
        f"the range {good}..{bad} is empty: both ends are the same revision",
        next_step="name an older revision first, and a newer one second",
    )


def reversed_range(good: str, bad: str) -> SetupError:
    return SetupError(f"the range is reversed: {good} comes after {bad}", next_step=f"{bad}..{good}")
