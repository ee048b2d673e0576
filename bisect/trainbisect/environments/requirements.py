"""What a run needs from an environment, and whether a given one provides it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from trainbisect.indexes.wheels import MINORS
from trainbisect.metadata.requirements import applies, contradicts, is_met, parse_requirement, requirement_name
from trainbisect.values.measurement import Environment
from trainbisect.values.revision import Project


@dataclass(frozen=True)
class Requirements:
    requirements: tuple[str, ...] = ()
    requires_python: str = ""
    provided: tuple[str, ...] = ()  # the projects under test, which must never come from the index
    device: str = "cpu"
    without_wheels: tuple[int, ...] = ()  # the versions of Python 3 for which a release would have to be compiled
    undated: tuple[str, ...] = ()  # the packages that no day can limit, since their index gives no upload times
    locked: tuple[str, ...] = ()  # the versions to take of those packages that are needed
    indexes: tuple[tuple[str, str], ...] = ()  # each package that must come from one index, with its URL

    def including(self, project: Project, extras: Iterable[str] = ()) -> "Requirements":
        """These requirements and a revision's own, with those of the siblings that either names."""
        in_tree = {each.canonical_name: each for each in (*project.siblings, project)}
        given = [each for each in map(parse_requirement, self.requirements) if each.url]
        pending = [line for line in self.requirements if requirement_name(line) in in_tree]
        pending += [*project.requirements, *(line for extra in extras for line in project.extras.get(extra, ()))]
        seen: set[str] = set()
        local, indexes = {*project.local}, dict(project.indexes)
        requirements, provided = set(self.requirements), {*self.provided, project.canonical_name} - {""}
        while pending:
            line = pending.pop()
            if line in seen:
                continue
            seen.add(line)
            requirement = parse_requirement(line)
            if own := in_tree.get(requirement_name(line)):
                provided.add(own.canonical_name)
                local, indexes = local | {*own.local}, {**own.indexes, **indexes}
                pending += own.requirements
                pending += [line for extra in requirement.extras for line in own.extras.get(extra, ())]
            else:
                requirements.add(str(requirement))
        elsewhere = {requirement_name(str(each)) for each in given}
        locked = (line for line in project.locked if requirement_name(line) not in provided | elsewhere)
        return replace(
            self,
            requirements=tuple(sorted(requirements)),
            requires_python=",".join(sorted({self.requires_python, project.requires_python} - {""})),
            provided=tuple(sorted(provided | (local - elsewhere))),
            without_wheels=tuple(sorted({*self.without_wheels, *_without_wheels(project)})),
            locked=(*self.locked, *(line for line in locked if not contradicts(line, self.requirements))),
            indexes=tuple(sorted({*self.indexes, *indexes.items()})),
        )

    def moved_since(self, other: "Requirements") -> set[str]:
        """The packages with another pin, cap or address. A lower limit cannot keep the newest version away."""
        return set() if self == other else {name for name, _ in self._limits() ^ other._limits()}

    def _limits(self) -> set[tuple[str, str]]:
        return {
            (canonicalize_name(each.name), limit)
            for each in map(parse_requirement, (*self.requirements, *self.locked))
            for limit in (each.url, *(str(clause) for clause in each.specifier if not clause.operator.startswith(">")))
            if limit
        }

    def about(self, names: Collection[str]) -> "Requirements":
        """Only the requirements and pins of these packages."""
        requirements, locked = (
            tuple(line for line in lines if requirement_name(line) in names)
            for lines in (self.requirements, self.locked)
        )
        return replace(self, requirements=requirements, locked=locked)

    def accepts_python(self, version: str) -> bool:
        try:
            return SpecifierSet(self.requires_python).contains(version, prereleases=True)
        except InvalidSpecifier:  # installers ignore a malformed limit too
            return True

    def refused_in(self, environment: Environment) -> list[Requirement]:
        """The requirements that are missing from the environment, or there in another version."""
        return [
            requirement
            for requirement in map(parse_requirement, self.requirements)
            if applies(requirement, environment.python_version)
            and canonicalize_name(requirement.name) not in self.provided
            and not is_met(requirement, environment.packages.get(canonicalize_name(requirement.name)))
        ]

    def met_by(self, environment: Environment) -> bool:
        return self.accepts_python(environment.python_version) and not self.refused_in(environment)

    def has_wheels_for(self, environment: Environment) -> bool:
        return int(environment.python_version.split(".")[1]) not in self.without_wheels


def _without_wheels(project: Project) -> list[int]:
    """The Python versions that lack a wheel. Empty if all do, since then none is better than another."""
    return [minor for minor in MINORS if project.wheel_minors and minor not in project.wheel_minors]


def shared_day(day: date) -> date:
    """The next 20th of March, June, September or December, so that neighbouring revisions share an environment."""
    days = (date(year, month, 20) for year in (day.year, day.year + 1) for month in (3, 6, 9, 12))
    return next(later for later in days if later >= day)
