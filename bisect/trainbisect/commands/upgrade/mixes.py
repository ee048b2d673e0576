"""Joins the history of an upgrade to the environments that its revisions stand for."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.config.folders import cache_folder
from trainbisect.environments.mixing import EnvironmentMixer, MixedPool
from trainbisect.history.upgrade.mixes import MixHistory
from trainbisect.values.options import Options
from trainbisect.values.revision import Revision


class Upgrade(MixHistory):
    def __init__(self, good: str, bad: str, imported: Collection[str] | None = None) -> None:
        self.mixer = mixer = EnvironmentMixer(good, bad, cache_folder())
        if not mixer.changed:
            raise SetupError(
                "the two environments have the same packages",
                next_step="give the environment from before the upgrade, and the one from after it",
            )
        old, new = ({name: found.project for name, found in side.items()} for side in (mixer.good, mixer.bad))
        super().__init__(mixer.changed, old, new, mixer.environment.python_version, mixer.are_users, imported)
        self.pool = MixedPool(mixer, self.python)

    def python(self, revision: Revision) -> Path:
        if (moved := self.moved(revision)) is not None:
            return self.mixer.python(moved)
        return self.mixer.ends[revision.id != self.revisions[0].id]


def for_mixes(options: Options) -> Options:
    """A warm process would keep the packages of the mix that it started in, and mixes have no checkout to copy."""
    return replace(options, run=replace(options.run, cold=True, shortens_cold_runs=not options.run.cold, jobs=None))
