"""An upgrade as a history: each revision is the good environment with one more group of packages moved."""

from collections.abc import Collection, Sequence
from datetime import datetime, timezone
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import listed
from trainbisect.history.upgrade.package_order import PackageGroup, Packages, groups_of
from trainbisect.values.history import History
from trainbisect.values.revision import Project, Revision, Source

_MOST_NAMED = 3  # torch moves with a dozen CUDA libraries


class MixHistory(History):
    name = "the installed packages"

    def __init__(
        self,
        changed: Sequence[str],
        good: Packages,
        bad: Packages,
        python_version: str,
        own: Sequence[bool],
        imported: Collection[str] | None = None,
    ) -> None:
        """An end that is the user's `own` environment is measured too, next to the mix with the same packages.

        A mix holds only what installers recorded, so the two can differ, and no package must take the blame for that.
        """
        self.good, self.bad = good, bad
        self._today = datetime.now(timezone.utc).replace(hour=0, minute=0, second=0, microsecond=0)
        self._mixes: dict[frozenset[str], Revision] = {}
        self.groups: dict[str, PackageGroup] = {}  # what each revision moves, by its id
        moved: frozenset[str] = frozenset()
        self.revisions = [self._revision(moved, "a copy of good" if own[0] else "good")]
        for group in groups_of(changed, good, bad, python_version, imported):
            moved = moved.union(group.names)
            self.revisions.append(self._revision(moved, self._title(group)))
            self.groups[self.revisions[-1].id] = group
        self.revisions = [*[self._environment("good")] * own[0], *self.revisions, *[self._environment("bad")] * own[1]]
        # For each move: the mixes before and after it, with nothing else moved but what it needs.
        self.alone = {
            title: (
                self._revision(group.after, f"before {title}"),
                self._revision(group.after.union(group.names), f"only {title}"),
            )
            for title, group in self.groups.items()
        }

    @property
    def differences(self) -> str:
        """Each package comes before those that it needs, and those that no run imported come last."""
        groups = sorted(self.groups.values(), key=lambda group: not group.is_idle)
        names = (name for group in reversed(groups) for name in group.names)
        return f"The environments differ in: {listed(map(self.movement, names))}."

    def moved(self, revision: Revision) -> frozenset[str] | None:
        """The packages that come from the bad environment. None for an end that is the user's own, and no mix."""
        return next((moved for moved, each in self._mixes.items() if each.id == revision.id), None)

    def movement(self, package: str) -> str:
        old, new = (side[package].version if package in side else "none" for side in (self.good, self.bad))
        return f"{package} {old} → {new}" + (" (another build)" if old == new else "")

    def resolve(self, name: str) -> Revision:
        for revision in (*self.revisions, *self._mixes.values()):
            if revision.id == name:
                return revision
        raise SetupError("an environment changed during the search", next_step="run the same command again")

    def between(self, good: str, bad: str) -> Sequence[Revision]:
        ends = [self.resolve(good), self.resolve(bad)]
        return self.revisions if ends == [self.revisions[0], self.revisions[-1]] else ends

    def source(self, revision: Revision) -> Source:
        """Nothing is laid over the environment: the environment is what changes."""
        return Source(Path.cwd(), (), (), Project(None))

    def _revision(self, moved: frozenset[str], title: str) -> Revision:
        return self._mixes.setdefault(moved, self._environment(title))

    def _environment(self, title: str) -> Revision:
        return Revision(title, self._today, is_commit=False, subject=title, is_environment=True)

    def _title(self, group: PackageGroup) -> str:
        shown = [f"{name} {self.bad[name].version if name in self.bad else 'removed'}" for name in group.names]
        more = len(shown) - _MOST_NAMED
        return " + ".join(shown[:_MOST_NAMED]) + (f" + {more} more" if more > 0 else "")
