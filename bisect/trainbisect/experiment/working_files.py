"""Which of the user's files follow the revision, as under git bisect, and which are held."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import listed
from trainbisect.values.history import History, WorkingTree
from trainbisect.values.progress import Observer
from trainbisect.values.revision import FollowedTree, Revision, Source
from trainbisect.values.workload import Workload

_SCRIPTS = (".py", ".sh", ".bash")


class WorkingFiles:
    """Files go by their names in the repository."""

    def __init__(self, history: History, workload: Workload, observer: Observer, ends: Sequence[Revision] = ()) -> None:
        self._history, self._workload, self._observer, self._ends = history, workload, observer, ends
        self._at_ends: Sequence[Source] = ()
        self._lacking: set[str] = set()  # held beside a script that an end lacks, which may need them
        self.notes: list[str] = []

    def plan(self, at_ends: Sequence[Source]) -> None:
        self._at_ends = at_ends
        for source in at_ends:
            self._refuse_missing(source)
        tracked = {name for tree in self._trees for name in tree.files}
        lacking = {name for name in tracked if any(name not in source.commit.files for source in at_ends)}
        added = sorted(name for name in self._named.keys() & lacking if not self._is_asked_for(name))
        self._lacking = lacking if any(name.endswith(_SCRIPTS) for name in added) else set(added)
        untracked = [name for name in self._untracked if name.endswith(_SCRIPTS)]
        reasons = {
            "since git does not track it": untracked,
            "since an end of the range lacks it": added,
            "though the range edits it": [name for name in self.held_edits if name not in added],
        }
        for reason, names in reasons.items():
            if names:
                self.notes.append(f"Every revision ran your working tree's {listed(names, most=3)}, {reason}.")
        if edited := self.held_edits:
            self._observer.say(f"the range edits {listed(edited, most=3)}, which is held, so that edit is not tried")
        unused = (name for tree in self._trees for name in tree.uncommitted & self._named.keys())
        if names := sorted(name for name in unused if not self._is_held(name)):
            self._observer.say(unused_edits(names))

    @property
    def tops(self) -> list[Path]:
        return [tree.top for tree in self._trees]

    @property
    def key(self) -> tuple[object, ...]:
        """Differs between two calls whose runs of one revision see different files."""
        return (sorted(self._lacking | self._by_default),) if self._trees else ()

    @property
    def changed(self) -> list[str]:
        """The files that differ between the two ends."""
        ends = [{**each.commit.files, **each.commit.missing}.items() for each in self._at_ends]
        return sorted({name for name, _ in ends[0] ^ ends[-1]}) if ends else []

    @property
    def held_edits(self) -> list[str]:
        """Those of them that are known to be held before any run."""
        named = self._by_default | self._named.keys()
        return [name for name in self.changed if self._is_asked_for(name) or (name in named and self._is_held(name))]

    def unasked(self, names: Iterable[str]) -> list[str]:
        """Those that the user did not ask to hold."""
        return [name for name in names if not self._is_asked_for(name)]

    def with_held(self, source: Source) -> Source:
        return self._history.with_held(source, self._asked_for) if self._asked_for else source

    def followed_by(self, source: Source, also_uncommitted: Collection[str]) -> Source:
        """The working trees are read anew for each run, since the user may go on working in them."""
        self._refuse_missing(source)
        trees = self._history.working_trees(self.tops, self._ends) if self._trees else ()
        edited = {
            *also_uncommitted,
            *(name for tree in trees for name in tree.uncommitted),
        } & source.commit.files.keys()
        uncommitted = tuple(sorted(name for name in edited if not self._is_held(name)))
        return replace(source, followed=tuple(self._followed(tree, source) for tree in trees), uncommitted=uncommitted)

    def _followed(self, tree: WorkingTree, source: Source) -> FollowedTree:
        tracked = (tree.files.keys() | source.commit.files.keys()) - tree.converted
        names = frozenset(name for name in tracked if not self._is_held(name))
        differing = {name for name, _ in tree.files.items() ^ source.commit.files.items()} | tree.uncommitted
        return FollowedTree(tree.top, names, tuple(sorted(differing & names)), tree.git_files)

    def _refuse_missing(self, source: Source) -> None:
        """What is missing alike at every revision is missing in the user's clone too, and changes nothing."""
        usual = self._at_ends[0].commit.missing if self._at_ends else source.commit.missing
        if names := self.unasked(sorted({name for name, _ in usual.items() ^ source.commit.missing.items()})):
            raise SetupError(
                f"the range changes {listed(names, most=3)}, a submodule or LFS file that the clone lacks in part",
                next_step="in your clone, `git submodule update --init --recursive` and a fetch in the submodule, or "
                f"`git lfs fetch --all`; if no run needs it, --hold {names[0]}",
            )

    def _is_held(self, name: str) -> bool:
        return name in self._lacking or name in self._by_default or name in self._untracked or self._is_asked_for(name)

    def _is_asked_for(self, name: str) -> bool:
        return bool(self._asked_for) and is_under(name, self._asked_for)

    @cached_property
    def _trees(self) -> Sequence[WorkingTree]:
        places = [*self._workload.named_paths(), *self._workload.held]
        return self._history.working_trees(places, self._ends) if places else ()

    @cached_property
    def _asked_for(self) -> Mapping[str, Path]:
        if whole := [
            path for path in self._workload.held if any(top.is_relative_to(path.resolve()) for top in self.tops)
        ]:
            cause = f"to hold {os.path.relpath(whole[0])} is to hold the whole project, so nothing would be compared"
            raise SetupError(cause, next_step="hold only the script, or its folder")
        return self.names_of(self._workload.held)

    @cached_property
    def _named(self) -> Mapping[str, Path]:
        return self.names_of(filter(os.path.isfile, self._workload.named_paths()))

    @cached_property
    def _by_default(self) -> set[str]:
        return set(self.names_of(self._workload.held_by_default))

    @cached_property
    def _untracked(self) -> list[str]:
        return sorted(name for name in self._named if not any(name in tree.files for tree in self._trees))

    def names_of(self, paths: Iterable[Path]) -> dict[str, Path]:
        """A path in a checkout that lies within another belongs to the inner one."""
        names = {}
        for path in (each.parent.resolve() / each.name for each in paths):
            if tops := [top for top in self.tops if path.is_relative_to(top)]:
                names[str(path.relative_to(max(tops)))] = path
        return names


def is_under(name: str, names: Collection[str]) -> bool:
    """Whether it is one of them, or lies in one."""
    return f"{name}/".startswith(tuple(f"{each}/" for each in names))


def unused_edits(names: Sequence[str]) -> str:
    return f"Uncommitted edits to {listed(names, most=3)} are not used. Commit them, or add --hold {names[0]}."
