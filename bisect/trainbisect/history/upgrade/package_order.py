"""Orders the packages that an upgrade changed so that, moved one group at a time, every stage works."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from trainbisect.metadata.requirements import applies, valid_requirements
from trainbisect.metadata.versions import parse_version
from trainbisect.values.revision import Project

Packages = Mapping[str, Project]  # by canonical name


@dataclass(frozen=True)
class PackageGroup:
    """Packages that only work when they move together."""

    names: tuple[str, ...]  # one that needs the others comes first
    after: frozenset[str]  # the packages that must have moved before them
    is_idle: bool = False  # they are together only since no run imported any of them


def groups_of(
    changed: Sequence[str], good: Packages, bad: Packages, python_version: str, imported: Collection[str] | None = None
) -> list[PackageGroup]:
    """Those that were not `imported` move last, as one. They can still matter, as a plug-in or a compiled library."""
    before = {name: {name} for name in changed}

    def put(first: str, second: str) -> None:
        for earlier in before.values():
            if second in earlier:
                earlier |= before[first]

    orders = [*_conflicts(changed, bad, good, python_version)]
    # What an old package refuses cannot move until that package has.
    orders += [(name, other, required) for other, name, required in _conflicts(changed, good, bad, python_version)]
    for first, second, _ in (order for order in orders if order[2]):
        put(first, second)
    # An extra may be in use or not, so its limits decide the order but join no packages.
    for first, second, _ in orders:
        if second not in before[first]:
            put(first, second)

    groups = []
    for earlier in {frozenset(each) for each in before.values()}:
        members = [name for name in earlier if before[name] == earlier]
        needed = [other for name in members for other, _, _ in _needs(bad.get(name), python_version)]
        members.sort(key=lambda name: (needed.count(name), name))
        groups.append(PackageGroup(tuple(members), earlier - {*members}))
    used = [group for group in groups if imported is None or any(name in imported for name in group.names)]
    in_use = {name for group in used for name in (*group.names, *group.after)}
    ordered = _dependencies_first([group for group in groups if group.names[0] in in_use], bad, python_version)
    idle = [group for group in groups if group.names[0] not in in_use]
    names = tuple(sorted(name for group in idle for name in group.names))
    after = frozenset(name for group in idle for name in group.after if name not in names)
    return [*ordered, *[PackageGroup(names, after, is_idle=True)] * bool(idle)]


def _dependencies_first(groups: Sequence[PackageGroup], bad: Packages, python_version: str) -> list[PackageGroup]:
    """A new release often needs newer dependencies than it says, so each waits for all of its own."""
    direct = {name: {other for other, _, required in _needs(bad[name], python_version) if required} for name in bad}
    waiting = {group: _reached(group.names, direct) for group in groups}
    ordered: list[PackageGroup] = []
    while waiting:
        left = {name for group in waiting for name in group.names}
        ready = (group for group in waiting if group.after.isdisjoint(left))
        ordered.append(min(ready, key=lambda group: (len(waiting[group] & left), len(group.after), group.names)))
        del waiting[ordered[-1]]
    return ordered


def _reached(names: Sequence[str], direct: Mapping[str, set[str]]) -> set[str]:
    found, pending = set(names), list(names)
    while pending:
        further = direct.get(pending.pop(), set()) - found
        found |= further
        pending += further
    return found - {*names}


def _conflicts(
    changed: Sequence[str], home: Packages, away: Packages, python_version: str
) -> Iterator[tuple[str, str, bool]]:
    """(dependency, package, is required) where a package's version in `home` refuses a dependency's in `away`."""
    for name in changed:
        for other, requirement, required in _needs(home.get(name), python_version):
            # One that is refused at home too is a conflict that the user lives with.
            at_home = other in changed and _accepts(requirement, home.get(other))
            if at_home and (required or other in away) and not _accepts(requirement, away.get(other)):
                yield other, name, required


def _needs(project: Project | None, python_version: str) -> Iterator[tuple[str, Requirement, bool]]:
    for requirement in valid_requirements(project.requirements if project else ()):
        required = applies(requirement, python_version)
        if required or "extra" in str(requirement.marker):
            yield str(canonicalize_name(requirement.name)), requirement, required


def _accepts(requirement: Requirement, project: Project | None) -> bool:
    version = parse_version(project.version or "") if project else None
    return project is not None and (version is None or requirement.specifier.contains(version, prereleases=True))
