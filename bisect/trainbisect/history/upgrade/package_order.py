"""Orders the packages that an upgrade changed so that, moved one group at a time, every stage works."""

from collections.abc import Iterator, Mapping, Sequence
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


def groups_of(changed: Sequence[str], good: Packages, bad: Packages, python_version: str) -> list[PackageGroup]:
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
    # A group comes after all that it waits for, since it also waits for whatever they do.
    return sorted(groups, key=lambda group: (len(group.after), group.names))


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
