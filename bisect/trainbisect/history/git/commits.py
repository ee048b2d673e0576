"""The commits of a git repository as a history."""

import copy
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.history.dates import moment_of, nothing_by
from trainbisect.history.git.checkout import Checkout
from trainbisect.history.git.command import Git
from trainbisect.history.git.edits import edits
from trainbisect.history.git.names import RevisionNames, release_number
from trainbisect.history.git.published import public_url
from trainbisect.history.git.repository import open_repository
from trainbisect.history.git.rewrites import rewrites
from trainbisect.history.git.trailers import accepted_in
from trainbisect.history.git.uncommitted import uncommitted
from trainbisect.history.git.working_files import edited_among, from_another_commit
from trainbisect.history.git.working_trees import WorkingTrees, copy_into
from trainbisect.metadata.urls import Forge, forge_of
from trainbisect.metadata.workspace import describe_checkout
from trainbisect.values.history import Edits, History, Rewrite, WorkingTree, empty_range, reversed_range
from trainbisect.values.revision import Revision, Source

# NUL is the only character that a name or a subject cannot hold.
_FORMAT = "--format=%x00%H%x00%P%x00%ct%x00%an%x00%s%x00"
# Five times the whole history of transformers. The search keeps a weight for each.
MOST_REVISIONS = 100_000


class GitHistory(History):
    def __init__(self, repo: str, cache: Path, offline: bool = False) -> None:
        self._cache = cache.absolute()
        self._repository = open_repository(repo, self._cache, offline)
        self.name = self._repository.name
        self._git = self._repository.git
        self._names = RevisionNames(self._repository)
        self._log = partial(read_log, self._git, forge_of(self._repository.origin))
        self._checkout: Checkout | None = None
        self._working_trees = WorkingTrees(self._repository)
        # For each merge on the last range, the parent by which the range reaches it.
        self._reached_from: dict[str, str] = {}

    def resolve(self, name: str) -> Revision:
        return self._named(name, "HEAD", is_start=False)

    def _named(self, name: str, tip: str, is_start: bool) -> Revision:
        """A date stands for the newest commit on the tip's first parents by then, unless a branch or a tag has it."""
        try:
            return self._revision(self._names.commit(name))
        except SetupError:
            if (moment := moment_of(name, is_start)) is None:
                raise
        line = list(self._log("--first-parent", self._names.commit(tip)).values())
        if found := next((revision for revision in line if revision.date < moment), None):
            return found
        raise nothing_by(name, self.name, line[-1].date)

    def first_parents(self, revision: Revision) -> Sequence[str]:
        return self._git.run("rev-list", "--first-parent", "--reverse", revision.id, "--").split()

    def merge_base(self, first: Revision, second: Revision) -> Revision | None:
        result = self._git.attempt("merge-base", first.id, second.id)
        return self._revision(result.output) if result.ok else None

    def between(self, good: str, bad: str) -> Sequence[Revision]:
        """The commits from good to bad, along first parents wherever they lead back to good.

        Each revision is a parent of the next, with one exception: a good end that the bad end does not contain
        is followed by their merge base.
        """
        last = self.resolve(bad)
        first = self._named(good, last.id, is_start=True)
        if first.id == last.id:
            raise empty_range(good, bad)
        revisions = self._descent(first, last) or self._across_fork(first, last, good, bad)
        if len(revisions) - 1 > MOST_REVISIONS:
            raise SetupError(
                f"{good}..{bad} has {len(revisions) - 1:,} commits, and the limit is {MOST_REVISIONS:,}",
                next_step="search the releases first, or choose nearer ends",
            )
        self._reached_from = {
            child.id: parent.id for parent, child in itertools.pairwise(revisions) if parent.id in child.parents[1:]
        }
        return revisions

    def merged_by(self, revision: Revision) -> Sequence[Revision]:
        """The side of a merge that the range does not run through, from the fork point to the tip.

        Empty where there is no single branch to follow: an octopus merge, or the merge of an unrelated history.
        """
        if len(revision.parents) != 2:
            return []
        trunk, tip = revision.parents
        if self._reached_from.get(revision.id) == tip:
            trunk, tip = tip, trunk
        branch = list(self._log("--first-parent", tip, f"^{trunk}").values())[::-1]
        if not branch or not branch[0].parents:
            return []
        return [self._revision(branch[0].parents[0]), *branch]

    def contains(self, revision: Revision, other: Revision) -> bool:
        return self._git.attempt("merge-base", "--is-ancestor", other.id, revision.id).ok

    def rewrites(self, path: Sequence[Revision]) -> list[Rewrite] | None:
        return rewrites(self._git, [revision.id for revision in path])

    def edits(self, good: Revision, bad: Revision, paths: Collection[str]) -> Edits:
        return edits(self._git, self._cache, good.id, bad.id, paths)

    def working_trees(self, paths: Collection[Path], ends: Sequence[Revision]) -> Sequence[WorkingTree]:
        return self._working_trees.holding(paths, tuple(end.id for end in ends))

    def with_held(self, source: Source, held: Mapping[str, Path]) -> Source:
        for name, original in held.items():
            copy_into(source.tree, name, original)
        return replace(describe_checkout(source.tree, self._cache), commit=source.commit)

    def text_of(self, revision: Revision, name: str) -> str:
        return self._git.attempt("cat-file", "blob", f"{revision.id}:{name}").output

    def accepted(self, base: Revision, head: Revision) -> Mapping[str, Revision]:
        found = accepted_in(self._git, head.id, f"^{base.id}")
        return {name: self._revision(commit) for commit, names in found.items() for name in names}

    def edited_among(self, old: Revision, new: Revision, files: Collection[str]) -> list[str]:
        return edited_among(self._git, old.id, new.id, files)

    def uncommitted(self, revisions: Collection[Revision], read: Collection[str]) -> list[str]:
        return uncommitted(self._git, [revision.id for revision in revisions], read)

    def lasting_name(self, name: str, revision: Revision) -> str:
        return name if self._names.lasting_tag(name) == revision.id else revision.id

    def from_another_revision(self, revision: Revision, files: Collection[str]) -> list[str]:
        return from_another_commit(self._git, revision.id, files)

    def public_url(self, revisions: Sequence[Revision]) -> str | None:
        return public_url(self._repository, [revision.id for revision in revisions])

    def source(self, revision: Revision) -> Source:
        if self._checkout is None:
            self._checkout = Checkout(self._repository, self._cache)
        commit = self._checkout.switch_to(revision.id)
        return replace(describe_checkout(self._checkout.tree, self._cache), commit=commit)

    def copy(self) -> "GitHistory":
        other = copy.copy(self)
        other._checkout = None
        return other

    def close(self) -> None:
        if self._checkout is not None:
            self._checkout.close()
            self._checkout = None

    def _descent(self, first: Revision, last: Revision) -> list[Revision]:
        # Where good lies on a side branch, first parents pass it by, through commits that do not contain it.
        # The second walk keeps to its descendants.
        span = f"{first.id}..{last.id}"
        by_first_parents = _walk(first, last, self._log("--first-parent", span))
        return by_first_parents or _walk(first, last, self._log("--ancestry-path", span))

    def _across_fork(self, first: Revision, last: Revision, good: str, bad: str) -> list[Revision]:
        base = self.merge_base(first, last)
        releases = release_number(good), release_number(bad)
        # Two releases on branches of their own contain neither each other, so only their numbers tell the order.
        if (base and base.id == last.id) or (releases[0] and releases[1] and releases[0] > releases[1]):
            raise reversed_range(good, bad)
        cut_off = self._repository.cut_off_commits()
        if cut_off and not cut_off.isdisjoint(self._git.run("rev-list", f"{first.id}...{last.id}", "--").split()):
            raise SetupError(
                f"{self.name} is a shallow clone, which lacks commits between {good} and {bad}",
                next_step="git fetch --unshallow",
            )
        revisions = self._descent(base, last) if base else []
        if not revisions:
            raise SetupError(
                f"{good} and {bad} have unrelated histories", next_step="choose two ends that share an ancestor"
            )
        return [first, *revisions]

    def _revision(self, commit: str) -> Revision:
        return self._log("--max-count=1", commit)[commit]


def read_log(git: Git, forge: Forge | None, *selection: str) -> dict[str, Revision]:
    fields = git.run("rev-list", "--encoding=UTF-8", _FORMAT, *selection, "--").split("\0")
    revisions = {}
    for start in range(1, len(fields), 6):
        commit, parents, seconds, author, subject = fields[start : start + 5]
        revisions[commit] = Revision(
            id=commit,
            date=datetime.fromtimestamp(int(seconds or 0), timezone.utc),
            subject=_printable(subject),
            author=_printable(author),
            url=forge.commit_url(commit) if forge else None,
            pull_request_url=forge.pull_request_url(subject) if forge else None,
            parents=tuple(parents.split()),
        )
    return revisions


def _walk(first: Revision, last: Revision, commits: Mapping[str, Revision]) -> list[Revision]:
    """From last back to first by the earliest parent among the commits; empty if that does not get there."""
    revisions = [last]
    while revisions[-1].id in commits:
        parent = next((parent for parent in revisions[-1].parents if parent in commits or parent == first.id), None)
        if parent is None:
            break
        if parent == first.id:
            return [first, *reversed(revisions)]
        revisions.append(commits[parent])
    return []


def _printable(text: str) -> str:
    """Replace bytes that are not UTF-8. They arrive as surrogates, which no terminal or file accepts."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
