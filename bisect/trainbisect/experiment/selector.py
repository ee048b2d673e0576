"""Which environment each revision runs in."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

from trainbisect.base.errors import SetupError
from trainbisect.environments.installation import Installation
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.values.measurement import Measurement
from trainbisect.values.revision import Project, Revision


@dataclass(frozen=True)
class EnvironmentChoice:
    """Where a revision runs."""

    installation: Installation
    # Dependencies that the revision would refuse there, with versions that it accepts. Its check is told those.
    waived: Mapping[str, str] = field(default_factory=dict)


class RevisionSetupError(Exception):
    """A revision has no environment, or cannot be laid over it. That rules out this revision and no other."""

    def __init__(self, error: SetupError) -> None:
        self.error = error

    @classmethod
    @contextmanager
    def from_errors(cls) -> Iterator[None]:
        try:
            yield
        except SetupError as error:
            raise cls(error) from None


class EnvironmentSelector:
    def __init__(self, pool: EnvironmentPool) -> None:
        self.chosen: dict[str, EnvironmentChoice] = {}  # by revision
        self._pool = pool
        self._failures_in_every_environment: set[str] = set()

    def candidates(
        self, revision: Revision, project: Callable[[], Project], thorough: bool
    ) -> Iterator[EnvironmentChoice]:
        with RevisionSetupError.from_errors():
            yield from map(EnvironmentChoice, self._pool.candidates(revision, project(), thorough))

    def first_to_work(
        self, candidates: Iterator[EnvironmentChoice], run: Callable[[EnvironmentChoice], Measurement]
    ) -> tuple[EnvironmentChoice, Measurement]:
        """The first run of a revision also proves its environment: a failure is tried in the other candidates."""
        tried: list[tuple[EnvironmentChoice, Measurement]] = []
        try:
            for choice in candidates:
                measurement = run(choice)
                tried.append((choice, measurement))
                failure = measurement.failure
                if failure is None:
                    self._pool.keep(choice.installation)
                    return choice, measurement
                if not failure.dependency_involved or failure.signature in self._failures_in_every_environment:
                    break
        except RevisionSetupError:
            if not tried:
                raise
        # The last candidate is the nearest to the revision's own day, so its failure is the revision's own.
        signatures = [measurement.failure and measurement.failure.signature for _, measurement in tried]
        self._failures_in_every_environment.add(str(signatures[-1]))
        return tried[signatures.index(signatures[-1])]

    def in_common(
        self, first: tuple[Revision, Project], second: tuple[Revision, Project]
    ) -> Iterator[tuple[EnvironmentChoice, EnvironmentChoice]]:
        own = [self.chosen[revision.id].installation for revision, _ in (second, first)]
        pairs = [(self._moved(*first, there), self._moved(*second, there)) for there in own]
        yield from (pair for pair in pairs if not any(choice.waived for choice in pair))
        joint = self._pool.joint([first[1], second[1]])
        if joint is not None and joint not in own:
            yield EnvironmentChoice(joint), EnvironmentChoice(joint)
        yield from (pair for pair in pairs if any(choice.waived for choice in pair))

    def _moved(self, revision: Revision, project: Project, there: Installation) -> EnvironmentChoice:
        accepted = self.chosen[revision.id].installation.environment.packages
        refused = self._pool.needs(project).refused_in(there.environment)
        names = {str(canonicalize_name(requirement.name)) for requirement in refused}
        return EnvironmentChoice(there, {name: accepted[name] for name in names & accepted.keys()})
