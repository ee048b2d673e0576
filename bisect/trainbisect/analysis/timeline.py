"""Puts the measured revisions in order, with or without their repository."""

import heapq
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from urllib.parse import quote

from trainbisect.metadata.urls import repository_of_commit
from trainbisect.values.results import ResultFile
from trainbisect.values.revision import Revision
from trainbisect.values.timeline import RepositoryInfo, Timeline


def build_timeline(files: Sequence[ResultFile], repository: RepositoryInfo) -> Timeline:
    found: dict[str, Revision] = {}
    for file in files:
        if file.revision.subject or file.revision.id not in found:
            found[file.revision.id] = file.revision
    main = repository.main_branch
    described = [_described(revision, repository) for revision in found.values()]
    on_main = sorted((revision for revision in described if revision.id in main), key=lambda each: main[each.id])
    others = [revision for revision in described if revision.id not in main]
    releases = sorted((each for each in others if each.version), key=lambda each: each.version or each.date)
    others = _by_date(each for each in others if not each.version)
    revisions = list(heapq.merge(on_main, others, releases, key=lambda revision: revision.date))
    places = {revision.id: place for place, revision in enumerate(revisions)}
    coming = {places[file.revision.id]: file.release for file in files if file.release}
    homes = filter(None, (repository_of_commit(revision.url) for revision in revisions))
    repository = replace(repository, name=repository.name or next(homes, "Benchmarks").rpartition("/")[2])
    return Timeline(repository, revisions, places, _ends_of_releases(coming) or _tags(revisions, places, repository))


def _described(revision: Revision, repository: RepositoryInfo) -> Revision:
    url = revision.url
    if url is None and repository.commit_url and revision.is_commit:
        url = repository.commit_url + quote(revision.id, safe="", errors="replace")
    if not revision.subject:
        revision = repository.commits.get(revision.id, revision)
    return replace(revision, url=url)


def _ends_of_releases(coming: Mapping[int, str]) -> list[tuple[float, str]]:
    """`coming` is the release that the revision at each place leads to. It was made after the last such revision."""
    last = {name: place for place, name in sorted(coming.items())}
    return sorted((place + 0.5, name) for name, place in last.items() if place < max(coming))


def _tags(
    revisions: Sequence[Revision], places: Mapping[str, int], repository: RepositoryInfo
) -> list[tuple[float, str]]:
    dates = [revision.date for revision in revisions]
    marks: list[tuple[float, str]] = []
    for name, tagged in repository.tags.items():
        if tagged.id in places:
            marks.append((places[tagged.id], name))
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
