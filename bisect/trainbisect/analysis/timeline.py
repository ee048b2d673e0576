"""Puts the measured revisions in order, with or without their repository."""

import heapq
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from urllib.parse import quote

from trainbisect.values.results import ResultFile
from trainbisect.values.revision import Revision
from trainbisect.values.timeline import RepositoryInfo


class Timeline:
    def __init__(self, files: Sequence[ResultFile], repository: RepositoryInfo) -> None:
        self.repository = repository
        found: dict[str, Revision] = {}
        for file in files:
            if file.revision.subject or file.revision.id not in found:
                found[file.revision.id] = file.revision
        line = repository.line
        described = [self._described(revision) for revision in found.values()]
        on_line = sorted((revision for revision in described if revision.id in line), key=lambda r: line[r.id])
        others = _by_date(revision for revision in described if revision.id not in line)
        self.revisions = list(heapq.merge(on_line, others, key=lambda revision: revision.date))
        self.place = {revision.id: place for place, revision in enumerate(self.revisions)}
        self.releases = self._releases({file.revision.id: file.release for file in files if file.release})

    @property
    def project_name(self) -> str:
        homes = (re.search(r"([^/]+)/commit/", revision.url or "") for revision in self.revisions)
        return self.repository.name or next((home[1] for home in homes if home), "Benchmarks")

    def is_off_branch(self, revision: Revision) -> bool:
        return revision.id in self.repository.commits and revision.id not in self.repository.line

    def lies_between(
        self, revision: Revision, before: Revision, after: Revision, found_between: tuple[Revision, Revision]
    ) -> bool:
        """Whether what a search with those ends found is known to come after `before`, and no later than `after`."""
        if revision.id in (before.id, after.id):
            return revision.id == after.id
        line = self.repository.line
        if line and revision.is_commit:
            if revision.id not in line:
                return False
            if before.id in line and after.id in line:
                return line[before.id] < line[revision.id] <= line[after.id]
        # A date fits a commit of any branch, so it counts only from a search that ran along this history.
        if not all(end.id in self.place and not self.is_off_branch(end) for end in found_between):
            return False
        return revision.is_commit == after.is_commit and before.date < revision.date < after.date

    def commits_between(self, before: Revision, after: Revision) -> int | None:
        line = self.repository.line
        if before.id in line and after.id in line:
            return line[after.id] - line[before.id]
        return 1 if after.parents[:1] == (before.id,) else None

    def _described(self, revision: Revision) -> Revision:
        url, prefix = revision.url, self.repository.commit_url
        if url is None and prefix and revision.is_commit:
            url = prefix + quote(revision.id, safe="", errors="replace")
        if not revision.subject:
            revision = self.repository.commits.get(revision.id, revision)
        return replace(revision, url=url)

    def _releases(self, leads_to: Mapping[str, str]) -> list[tuple[float, str]]:
        """Each release with its place, which is half-way where it falls between two measured revisions."""
        known = [(place, leads_to[r.id]) for place, r in enumerate(self.revisions) if r.id in leads_to]
        last = {name: place for place, name in known}
        marks = [(place + 0.5, name) for name, place in last.items() if place < known[-1][0]]
        if marks:
            return sorted(marks)
        dates = [revision.date for revision in self.revisions]
        for name, tagged in self.repository.tags.items():
            if tagged.id in self.place:
                marks.append((self.place[tagged.id], name))
            elif 0 < (following := bisect_right(dates, tagged.date)) < len(dates):
                marks.append((following - 0.5, name))
        return sorted(marks)


def _by_date(revisions: Iterable[Revision]) -> list[Revision]:
    """A rebase gives many commits the same second; among those, a parent goes before its child."""
    by_id = {revision.id: revision for revision in revisions}
    depth: dict[str, int] = {}
    for revision in by_id.values():
        chain: list[str] = []
        ancestor: Revision | None = revision
        while ancestor is not None and ancestor.date == revision.date and ancestor.id not in depth:
            depth[ancestor.id] = 0
            chain.append(ancestor.id)
            ancestor = by_id.get(ancestor.parents[0]) if ancestor.parents else None
        base = depth.get(ancestor.id, 0) if ancestor else 0
        depth.update((commit, base + n) for n, commit in enumerate(reversed(chain), 1))
    return sorted(by_id.values(), key=lambda revision: (revision.date, depth[revision.id], revision.id))
