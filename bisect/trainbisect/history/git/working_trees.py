"""The user's checkouts of a project: which there are, and what is in them."""

import os
import shutil
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from trainbisect.base.removal import remove
from trainbisect.history.git.command import Git
from trainbisect.history.git.contents import entries_of
from trainbisect.history.git.repository import Repository
from trainbisect.history.git.working_files import is_same_project
from trainbisect.values.history import WorkingTree

_FIELDS_BEFORE_THE_NAME = {"1": 8, "u": 10}  # in the lines of `git status --porcelain=v2`: edited, and in conflict
_UNCONVERTED = ("unspecified", "unset", "lfs")


class WorkingTrees:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._is_ours = cache(lambda top, commits: is_same_project(repository.git, commits, Git(top)))
        self._listing, self._git_files = cache(_listing), cache(self._files_that_name_the_commit)

    def holding(self, paths: Collection[Path], commits: tuple[str, ...]) -> list[WorkingTree]:
        folders = {folder for path in map(Path, map(os.path.realpath, paths)) for folder in (path, *path.parents)}
        tops = sorted(folder for folder in folders if os.path.exists(folder / ".git"))
        return [self._as_it_is(top) for top in tops if self._is_ours(top, commits)]

    def _as_it_is(self, top: Path) -> WorkingTree:
        git = Git(top)
        asked = ("--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=all")
        lines = git.run("status", "-z", "--untracked-files=no", *asked).split("\0")
        commit, branch = (line.split(" ", 2)[2] for line in lines[:2])
        own, submodules, converted = self._listing(top, commit)
        changed = (line.split(" ", count)[-1] for line in lines if (count := _FIELDS_BEFORE_THE_NAME.get(line[:1])))
        # git does not look at a file that is marked skip-worktree or assume-unchanged, or is outside a sparse checkout.
        marked = (each[2:] for each in git.run("ls-files", "-v", "-z").split("\0") if each[:1] in ("S", "s", "h"))
        unseen = own.keys() & marked
        files, uncommitted = {**own, **dict.fromkeys(unseen, "unseen")}, own.keys() & changed
        if present := sorted(name for name in unseen if os.path.isfile(top / name) and "\n" not in name):
            ids = git.attempt("hash-object", "--stdin-paths", stdin="\n".join(present)).output.split()
            uncommitted |= {name for name, its in zip(present, ids, strict=False) if not own[name].endswith(its)}
        for name in (each for each in submodules if os.path.exists(top / each / ".git")):
            inner = self._as_it_is(top / name)
            files |= {f"{name}/{path}": about for path, about in inner.files.items()}
            uncommitted |= {f"{name}/{path}" for path in inner.uncommitted}
            converted |= {f"{name}/{path}" for path in inner.converted}
        return WorkingTree(top, files, frozenset(uncommitted), converted, self._git_files(top, branch))

    def _files_that_name_the_commit(self, top: Path, branch: str) -> tuple[Path, ...]:
        """None in another clone, which may lack the commits."""
        head = "HEAD" if branch == "(detached)" else f"refs/heads/{branch}"
        found = Git(top).run("rev-parse", "--git-common-dir", "--git-path", head, "--git-path", "index").splitlines()
        common, *files = ((top / each).resolve() for each in found)
        return tuple(files) if common == self._repository.git_folder and not (common / "reftable").exists() else ()


def _listing(top: Path, commit: str) -> tuple[Mapping[str, str], list[str], frozenset[str]]:
    """Its files, its submodules, and the files that git converts as it writes them."""
    listed = entries_of(Git(top).attempt("ls-tree", "-r", "-z", commit).output)
    files = {name: about for name, about in listed.items() if " blob " in about}
    asked = ("check-attr", "-z", "--stdin", "filter", "working-tree-encoding")
    words = Git(top).run(*asked, stdin="\0".join(files)).split("\0")
    converted = (name for name, value in zip(words[::3], words[2::3], strict=False) if value not in _UNCONVERTED)
    return files, [name for name in listed if name not in files], frozenset(converted)


def copy_into(tree: Path, name: str, original: Path) -> None:
    """Whatever is in the way is removed, since a link would lead out of the tree."""
    folders = (tree / folder for folder in reversed(Path(name).parents[:-1]))
    remove(next((each for each in folders if each.is_symlink() or each.is_file()), tree / name))
    (tree / name).parent.mkdir(parents=True, exist_ok=True)
    if original.is_dir():
        shutil.copytree(original, tree / name, symlinks=True, ignore=shutil.ignore_patterns(".git", "__pycache__"))
    else:
        shutil.copy(original, tree / name)
