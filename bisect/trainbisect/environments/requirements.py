"""What a run needs from an environment, and whether a given one provides it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from trainbisect.indexes.wheels import MINORS
from trainbisect.metadata.requirements import applies, is_met, parse_requirement
from trainbisect.values.measurement import Environment
from trainbisect.values.revision import Project


@dataclass(frozen=True)
class Requirements:
    requirements: tuple[str, ...] = ()
    requires_python: str = ""
    provided: tuple[str, ...] = ()  # the project under test, which must never come from the index
    device: str = "cpu"
    without_wheels: tuple[int, ...] = ()  # the versions of Python 3 for which a release would have to be compiled
    undated: tuple[str, ...] = ()  # the packages that no day can limit, since their index gives no upload times

    def including(self, project: Project, extras: Iterable[str] = ()) -> "Requirements":
        """These requirements and a revision's own."""
        name = canonicalize_name(project.name or "")
        pending = [*project.requirements, *(line for extra in extras for line in project.extras.get(extra, ()))]
        seen: set[str] = set()
        requirements = set(self.requirements)
        while pending:
            line = pending.pop()
            if line in seen:
                continue
            seen.add(line)
            requirement = parse_requirement(line)
            if canonicalize_name(requirement.name) == name:  # an extra that is made of other extras
                pending += [line for extra in requirement.extras for line in project.extras.get(extra, ())]
            else:
                requirements.add(str(requirement))
        return replace(
            self,
            requirements=tuple(sorted(requirements)),
            requires_python=",".join(sorted({self.requires_python, project.requires_python} - {""})),
            provided=tuple(sorted({*self.provided, name} - {""})),
            without_wheels=tuple(sorted({*self.without_wheels, *_without_wheels(project)})),
        )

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
