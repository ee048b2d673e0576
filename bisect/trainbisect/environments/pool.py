"""The interface through which a search gets its environments."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.environments.installation import EnvironmentChoice, Installation
from trainbisect.environments.requirements import Requirements
from trainbisect.values.environment import Runtime
from trainbisect.values.revision import Project, Revision, Source


class EnvironmentPool(ABC):
    @abstractmethod
    def candidates(self, revision: Revision, project: Project, thorough: bool) -> Iterator[Installation]:
        """Environments for a revision, best first. Later ones are made only if the caller goes on."""

    @abstractmethod
    def runtime(self, choice: EnvironmentChoice, revision: Revision, source: Source) -> Runtime:
        """Lay the revision over the environment."""

    def plan(self, ends: Sequence[tuple[Revision, Project]]) -> None:
        """Make the environment that suits all of these at once, if there is one."""

    def joint(self, projects: Sequence[Project]) -> Installation | None:
        """One environment for all of these, if there is one."""
        return None

    def differ_as_asked(self, first: Installation, second: Installation) -> bool:
        """Whether two revisions' environments differ only where the revisions themselves ask for other things."""
        return False

    def beside(self, project: Project, other: Installation) -> Installation | None:
        """This commit's environment from the same day as the other one, if there is one."""
        return None

    def with_packages_of(self, old: Installation, new: Installation, names: Sequence[str]) -> Installation:
        """The old environment with these packages of the new one, and those that they force."""
        raise SetupError("these environments cannot be mixed", next_step="find --good-env old.txt --bad-env new.txt")

    def keep(self, installation: Installation) -> None:
        """Offer this environment to the other revisions."""

    def memory_profiler(self, choice: EnvironmentChoice) -> Path:
        """The folder from which a run in this environment can import memray."""
        raise SetupError("memray is not installed in these environments", next_step="explain two of the releases")

    def downloads(self, revisions: Sequence[tuple[Revision, Project]]) -> dict[str, int | None]:
        """The files that the candidates of a range's revisions would have to fetch, with their sizes where known."""
        return {}

    @property
    def notes(self) -> Sequence[str]:
        """What a reader of a report must be told about these environments."""
        return ()

    def requirements(self, *projects: Project) -> Requirements:
        return Requirements()
