"""The measured revisions in order, as the analysis and the site use them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from trainbisect.values.revision import Revision


@dataclass(frozen=True)
class RepositoryInfo:
    """What is known about the project apart from its results. All of it may be missing."""

    name: str = ""
    url: str | None = None
    commit_url: str | None = None  # a commit's address is this and its hash
    main_branch: Mapping[str, int] = field(default_factory=dict)  # each first-parent commit's place, oldest first
    commits: Mapping[str, Revision] = field(default_factory=dict)  # the measured ones, and those between them
    tags: Mapping[str, Revision] = field(default_factory=dict)


@dataclass(frozen=True)
class Timeline:
    repository: RepositoryInfo
    revisions: Sequence[Revision]  # every measured one, oldest first
    place: Mapping[str, int]  # each one's index there, by its id
    releases: Sequence[tuple[float, str]]  # each with its place, which is half-way between two revisions if need be

    def is_off_branch(self, revision: Revision) -> bool:
        return revision.id in self.repository.commits and revision.id not in self.repository.main_branch

    def lies_between(
        self, revision: Revision, before: Revision, after: Revision, found_between: tuple[Revision, Revision]
    ) -> bool:
        """Whether what a search with those ends found is known to come after `before`, and no later than `after`."""
        if revision.id in (before.id, after.id):
            return revision.id == after.id
        if before.version and revision.version and after.version:
            return before.version < revision.version < after.version
        main = self.repository.main_branch
        if main and revision.is_commit:
            if revision.id not in main:
                return False
            if before.id in main and after.id in main:
                return main[before.id] < main[revision.id] <= main[after.id]
        # A date fits a commit of any branch, so it counts only from a search that ran along this history.
        if not all(end.id in self.place and not self.is_off_branch(end) for end in found_between):
            return False
        return revision.is_commit == after.is_commit and before.date < revision.date < after.date

    def commits_between(self, before: Revision, after: Revision) -> int | None:
        main = self.repository.main_branch
        if before.id in main and after.id in main:
            return main[after.id] - main[before.id]
        return 1 if after.parents[:1] == (before.id,) else None

    def suspects(self, before: Revision, after: Revision) -> list[Revision]:
        """The commits after one and up to the other, oldest first. Empty where they are not known."""
        main, commits = self.repository.main_branch, self.repository.commits
        if before.id not in main or after.id not in main:
            return [after] if after.parents[:1] == (before.id,) else []
        return [commits[each] for each in list(main)[main[before.id] + 1 : main[after.id] + 1] if each in commits]
