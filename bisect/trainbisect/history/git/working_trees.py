"""The user's checkouts of a project: which there are, and what is in them."""

import os
import shutil
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from trainbisect.base.removal import remove
from trainbisect.history.git.command import Git
from trainbisect.history.git.working_files import is_same_project
from trainbisect.values.history import WorkingTree

_FIELDS_BEFORE_THE_NAME = {"1": 8, "u": 10}  # in the lines of `git status --porcelain=v2`: edited, and in conflict


class WorkingTrees:
    def __init__(self, git: Git) -> None:
        self._is_ours = cache(lambda top, commits: is_same_project(git, commits, Git(top)))
        self._listing = cache(_listing)

    def holding(self, paths: Collection[Path], commits: tuple[str, ...]) -> list[WorkingTree]:
        folders = {
            folder for path in paths for real in [Path(os.path.realpath(path))] for folder in (real, *real.parents)
        }
        tops = sorted(folder for folder in folders if os.path.exists(folder / ".git"))
        return [self._as_it_is(top) for top in tops if self._is_ours(top, commits)]

    def _as_it_is(self, top: Path) -> WorkingTree:
        asked = ("--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=all")
        lines = Git(top).run("status", "-z", "--untracked-files=no", *asked).split("\0")
        own, submodules = self._listing(top, lines[0].removeprefix("# branch.oid "))
        changed = (line.split(" ", count)[-1] for line in lines if (count := _FIELDS_BEFORE_THE_NAME.get(line[:1])))
        files, uncommitted = dict(own), own.keys() & changed
        for name in (each for each in submodules if os.path.exists(top / each / ".git")):
            inner = self._as_it_is(top / name)
            files |= {f"{name}/{path}": about for path, about in inner.files.items()}
            uncommitted |= {f"{name}/{path}" for path in inner.uncommitted}
        return WorkingTree(top, files, frozenset(uncommitted))


def _listing(top: Path, commit: str) -> tuple[Mapping[str, str], list[str]]:
    """Its files, and its submodules."""
    entries = (each.partition("\t") for each in Git(top).attempt("ls-tree", "-r", "-z", commit).output.split("\0"))
    listed = {name: about for about, _, name in entries if name}
    submodules = [name for name, about in listed.items() if " commit " in about]
    return {name: about for name, about in listed.items() if " blob " in about}, submodules


def copy_into(tree: Path, name: str, original: Path) -> None:
    """Whatever is in the way is removed, since a link would lead out of the tree."""
    folders = (tree / folder for folder in reversed(Path(name).parents[:-1]))
    remove(next((each for each in folders if each.is_symlink() or each.is_file()), tree / name))
    (tree / name).parent.mkdir(parents=True, exist_ok=True)
    if original.is_dir():
        shutil.copytree(original, tree / name, symlinks=True, ignore=shutil.ignore_patterns(".git", "__pycache__"))
    else:
        shutil.copy(original, tree / name)
