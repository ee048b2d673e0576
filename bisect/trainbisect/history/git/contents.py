"""All that a commit holds: its own files, those of its submodules, and what its LFS pointers stand for."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from trainbisect.history.git.command import Git
from trainbisect.history.git.repository import Repository

_SUBMODULE = "160000"  # the mode of a commit in a tree
_POINTER = re.compile(rb"version https://git-lfs\S+\s.*?oid sha256:([0-9a-f]{64})\s", re.DOTALL)
_MOST_POINTER_BYTES = 1024  # by the specification of LFS


class Contents(NamedTuple):
    files: Mapping[str, str]  # as `entries_of` gives them
    missing: Mapping[str, str]  # each submodule whose commit is not here, with that commit
    has_submodules: bool


def entries_of(listing: str) -> dict[str, str]:
    """From `ls-tree -r -z`: each name, with its mode, its kind and the id of its content."""
    return {name: about for about, _, name in (each.partition("\t") for each in listing.split("\0")) if name}


def contents_of(git: Git, commit: str) -> Contents:
    """`git` must be able to read the objects of the submodules too."""
    files = entries_of(git.run("ls-tree", "-r", "-z", "--full-tree", commit))
    submodules = {name: about.split()[2] for name, about in files.items() if about.startswith(_SUBMODULE)}
    missing: dict[str, str] = {}
    for name, its_commit in submodules.items():
        del files[name]
        if git.attempt("cat-file", "-e", f"{its_commit}^{{tree}}").ok:
            inner = contents_of(git, its_commit)
            files |= {f"{name}/{path}": about for path, about in inner.files.items()}
            missing |= {f"{name}/{path}": about for path, about in inner.missing.items()}
        else:
            missing[name] = its_commit
    return Contents(files, missing, bool(submodules))


def git_folders(repository: Repository) -> list[Path]:
    """The repository's own, and those of every submodule that the user has cloned."""
    top = repository.git.attempt("rev-parse", "--show-toplevel").output
    homes = [repository.git_folder, *repository.git_folder.glob("worktrees/*")]
    found = [repository.git_folder, *(each for home in homes for each in _module_folders(home / "modules"))]
    return list(dict.fromkeys([*found, *(_folders_in_place(Path(top)) if top else ())]))


def _module_folders(folder: Path) -> Iterator[Path]:
    """A submodule's name may hold slashes, and it may have submodules itself."""
    for each in filter(Path.is_dir, folder.iterdir() if folder.is_dir() else ()):
        is_repository = (each / "HEAD").is_file() and (each / "objects").is_dir()
        yield from [each] * is_repository
        yield from _module_folders(each / "modules" if is_repository else each)


def _folders_in_place(top: Path) -> Iterator[Path]:
    """A clone that was added as a submodule where it lay keeps its own .git."""
    listed = Git(top).attempt("ls-files", "--stage", "-z").output.split("\0")
    for folder in (top / each.partition("\t")[2] for each in listed if each.startswith(_SUBMODULE)):
        yield from [folder / ".git"] * (folder / ".git").is_dir()
        yield from _folders_in_place(folder) if (folder / ".git").exists() else ()


def link_large_files(tree: Path, files: Mapping[str, str], stores: list[Path]) -> tuple[dict[str, str], dict[str, str]]:
    """Replace each LFS pointer with a link to its file. Returns the ids of those, and of those that no store has."""
    rules = (tree / name for name in files if name.endswith(".gitattributes"))
    if not any(each.is_file() and b"filter=lfs" in each.read_bytes() for each in rules):
        return {}, {}
    linked, missing = {}, {}
    for name in files:
        path = tree / name
        is_small = not path.is_symlink() and path.stat().st_size < _MOST_POINTER_BYTES
        if is_small and (pointer := _POINTER.match(path.read_bytes())):
            oid = pointer[1].decode()
            if found := next(filter(os.path.isfile, (each / oid[:2] / oid[2:4] / oid for each in stores)), None):
                path.unlink()
                path.symlink_to(found)
                linked[name] = oid
            else:
                missing[name] = oid
    return linked, missing
