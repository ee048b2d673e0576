"""Chooses the environment that each revision runs in, and finds one that two revisions can share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from trainbisect.base.errors import RevisionSetupError
from trainbisect.environments.installation import EnvironmentChoice, Installation
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.values.measurement import Environment, Measurement
from trainbisect.values.revision import Project, Revision, Source


@dataclass(frozen=True)
class Side:
    revision: Revision
    choice: EnvironmentChoice


class EnvironmentSelector:
    def __init__(self, pool: EnvironmentPool) -> None:
        # Both by revision id.
        self.chosen: dict[str, EnvironmentChoice] = {}
        self.projects: dict[str, Project] = {}
        self._pool = pool
        self._ends: set[str] = set()
        self._failures_in_every_environment: set[str] = set()

    def plan(self, ends: Sequence[tuple[Revision, Project]]) -> None:
        self.projects |= {end.id: project for end, project in ends}
        self._ends = {end.id for end, _ in ends}
        self._pool.plan(ends)

    def candidates(self, revision: Revision, source_of: Callable[[Revision], Source]) -> Iterator[EnvironmentChoice]:
        """Best first. The ends of the range are worth more tries than the rest."""
        with RevisionSetupError.from_errors():
            if revision.id not in self.projects:
                self.projects[revision.id] = source_of(revision).project
            project = self.projects[revision.id]
            yield from map(EnvironmentChoice, self._pool.candidates(revision, project, revision.id in self._ends))

    def first_to_work(
        self, candidates: Iterator[EnvironmentChoice], run: Callable[[EnvironmentChoice], Measurement]
    ) -> tuple[EnvironmentChoice, Measurement]:
        """A revision's first run also tests its environment: after a failure, the next candidate is tried."""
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

    def side(self, revision: Revision) -> Side:
        """A measured revision in its own environment."""
        return Side(revision, self.chosen[revision.id])

    def environment_of(self, revision: Revision) -> Environment | None:
        return self.chosen[revision.id].environment if revision.id in self.chosen else None

    def require_the_same(self, first: Revision, second: Revision) -> bool:
        return self._pool.requirements(self.projects[first.id]) == self._pool.requirements(self.projects[second.id])

    def differ_as_asked(self, first: EnvironmentChoice, second: EnvironmentChoice) -> bool:
        return self._pool.differ_as_asked(first.installation, second.installation)

    def in_common(self, first: Revision, second: Revision) -> Iterator[tuple[EnvironmentChoice, EnvironmentChoice]]:
        """Ways to run two measured revisions so that no release of another day comes between them.

        Commits each keep what they ask for. Releases get one environment, and those that waive a requirement come last.
        """
        own = [self.chosen[revision.id].installation for revision in (second, first)]
        if second.is_commit:
            for there in own:
                old, new = (self._pool.beside(self.projects[revision.id], there) for revision in (first, second))
                yield from [(EnvironmentChoice(old), EnvironmentChoice(new))] if old and new else []
            return
        pairs = [(self.moved(first, there), self.moved(second, there)) for there in own]
        yield from (pair for pair in pairs if not any(choice.waived for choice in pair))
        joint = self._pool.joint([self.projects[first.id], self.projects[second.id]])
        if joint is not None and joint not in own:
            yield EnvironmentChoice(joint), EnvironmentChoice(joint)
        yield from (pair for pair in pairs if any(choice.waived for choice in pair))

    def moved(self, revision: Revision, there: Installation) -> EnvironmentChoice:
        """A measured revision in another environment, which it is made to accept."""
        accepted = self.chosen[revision.id].environment.packages
        refused = self._pool.requirements(self.projects[revision.id]).refused_in(there.environment)
        names = {str(canonicalize_name(requirement.name)) for requirement in refused}
        return EnvironmentChoice(there, {name: accepted[name] for name in names & accepted.keys()})
