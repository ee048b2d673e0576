"""Which environment each revision runs in."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

from trainbisect.environments.installation import Installation
from trainbisect.environments.pool import Pool
from trainbisect.errors import SetupError
from trainbisect.values.measurement import Measurement
from trainbisect.values.revision import Project, Revision


@dataclass(frozen=True)
class Placement:
    """Where a revision runs."""

    installation: Installation
    # Dependencies that the revision would refuse there, with versions that it accepts. Its check is told those.
    waived: Mapping[str, str] = field(default_factory=dict)


class NotSetUp(Exception):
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


class Placing:
    def __init__(self, pool: Pool) -> None:
        self.chosen: dict[str, Placement] = {}  # by revision
        self._pool = pool
        self._failures_in_every_environment: set[str] = set()

    def candidates(self, revision: Revision, project: Callable[[], Project], thorough: bool) -> Iterator[Placement]:
        with NotSetUp.from_errors():
            yield from map(Placement, self._pool.candidates(revision, project(), thorough))

    def first_to_work(
        self, candidates: Iterator[Placement], run: Callable[[Placement], Measurement]
    ) -> tuple[Placement, Measurement]:
        """The first run of a revision also proves its environment: a failure is tried in the other candidates."""
        tried: list[tuple[Placement, Measurement]] = []
        try:
            for placement in candidates:
                measurement = run(placement)
                tried.append((placement, measurement))
                failure = measurement.failure
                if failure is None:
                    self._pool.keep(placement.installation)
                    return placement, measurement
                if not failure.dependency_involved or failure.signature in self._failures_in_every_environment:
                    break
        except NotSetUp:
            if not tried:
                raise
        # The last candidate is the nearest to the revision's own day, so its failure is the revision's own.
        signatures = [measurement.failure and measurement.failure.signature for _, measurement in tried]
        self._failures_in_every_environment.add(str(signatures[-1]))
        return tried[signatures.index(signatures[-1])]

    def in_common(
        self, first: tuple[Revision, Project], second: tuple[Revision, Project]
    ) -> Iterator[tuple[Placement, Placement]]:
        own = [self.chosen[revision.id].installation for revision, _ in (second, first)]
        pairs = [(self._moved(*first, there), self._moved(*second, there)) for there in own]
        yield from (pair for pair in pairs if not any(placement.waived for placement in pair))
        joint = self._pool.joint([first[1], second[1]])
        if joint is not None and joint not in own:
            yield Placement(joint), Placement(joint)
        yield from (pair for pair in pairs if any(placement.waived for placement in pair))

    def _moved(self, revision: Revision, project: Project, there: Installation) -> Placement:
        accepted = self.chosen[revision.id].installation.environment.packages
        refused = self._pool.needs(project).refused_in(there.environment)
        names = {str(canonicalize_name(requirement.name)) for requirement in refused}
        return Placement(there, {name: accepted[name] for name in names & accepted.keys()})
