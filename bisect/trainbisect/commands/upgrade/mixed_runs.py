"""Runs a workload in mixes of two environments. To the experiment they are revisions in one environment."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.config.folders import cache_folder
from trainbisect.environments.installation import Installation
from trainbisect.environments.mixing import EnvironmentMixer
from trainbisect.environments.pool import EnvironmentPool, EnvironmentSpec
from trainbisect.environments.requirements import Requirements
from trainbisect.history.upgrade.mixes import MixHistory
from trainbisect.values.revision import Project, Revision, Source
from trainbisect.values.runtime import Runtime
from trainbisect.values.workload import Launch
from trainbisect.workloads.command.command import Command


class Upgrade(MixHistory):
    """The history between two interpreters, with the means to make each of its environments."""

    def __init__(self, good: str, bad: str) -> None:
        self.mixer = mixer = EnvironmentMixer(good, bad, cache_folder())
        if not mixer.changed:
            raise SetupError(
                "the two environments have the same packages",
                next_step="give the environment from before the upgrade, and the one from after it",
            )
        old, new = ({name: found.project for name, found in side.items()} for side in (mixer.good, mixer.bad))
        super().__init__(mixer.changed, old, new, mixer.environment.python_version, mixer.are_users)

    def python(self, revision: Revision) -> Path:
        if self.is_mix(revision):
            return self.mixer.python(self.moved(revision))
        return self.mixer.ends[revision.id != self.line[0].id]


class MixPool(EnvironmentPool):
    def __init__(self, upgrade: Upgrade) -> None:
        super().__init__(EnvironmentSpec(Requirements()), cache_folder(), None, lambda message: None)
        self._upgrade = upgrade
        self._common = Installation(upgrade.python(upgrade.line[0]), upgrade.mixer.environment)

    def joint(self, projects: Sequence[Project]) -> Installation:
        return self._common

    def candidates(self, revision: Revision, project: Project, thorough: bool) -> Iterator[Installation]:
        yield self._common

    def runtime(
        self, installation: Installation, revision: Revision, source: Source, waived: Mapping[str, str] | None = None
    ) -> Runtime:
        python, read_only = self._upgrade.python(revision), any(self._upgrade.mixer.are_users)
        return Runtime(python, installation.environment, source.tree, (), (), read_only=read_only)


@dataclass(frozen=True)
class MixedCommand(Command):
    """No one package is under test, so the proof is that the command ran the mix's Python, and no other."""

    def launch(self, runtime: Runtime, scratch: Path) -> Launch:
        return replace(super().launch(runtime, scratch), tests_environment=True)
