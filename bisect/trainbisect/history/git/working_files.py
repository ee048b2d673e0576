"""Which of the files that a run read from a working tree are not the same in other revisions.

That tree may be the searched one, another worktree or clone of it, or a submodule of one of those.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path, PurePosixPath

from trainbisect.history.git.command import Git
from trainbisect.history.git.contents import entries_of

Listing = Mapping[str, str]  # each path of a commit, with the id of its content; a submodule's is a commit


def edited_among(git: Git, old: str, new: str, files: Collection[str]) -> list[str]:
    """Those that are edited, added, deleted or moved between the two commits, by their names in the repository."""
    found = (_differing(git, old, git, new, tree, names) for tree, names in _working_trees(git, (old, new), files))
    return sorted({name for names in found for name in names})


def from_another_commit(git: Git, commit: str, files: Collection[str]) -> list[str]:
    """Those that are not the same in this commit as in the one that their working tree has checked out."""
    found = (_differing(git, commit, tree, "HEAD", tree, names) for tree, names in _working_trees(git, [commit], files))
    return sorted({name for names in found for name in names})


def tracked_among(paths: Collection[str]) -> set[str]:
    """Those files that any repository tracks, and those folders in which it tracks one."""
    is_top = cache(lambda folder: os.path.exists(folder / ".git"))

    @cache
    def tracked(top: Path) -> set[Path]:
        files = [top / name for name in Git(top).attempt("ls-files", "-z").output.split("\0") if name]
        return {*files, *(folder for parent in {file.parent for file in files} for folder in (parent, *parent.parents))}

    return {
        str(path)
        for path in map(Path, paths)
        if any(path in tracked(top) for top in (path, *path.parents) if is_top(top))
    }


def _working_trees(git: Git, commits: Collection[str], files: Collection[str]) -> Iterator[tuple[Git, set[str]]]:
    """Each working tree of this project that holds some of the files, with their names in it."""
    is_top = cache(lambda folder: os.path.exists(folder / ".git"))
    names: dict[Path, set[str]] = defaultdict(set)
    for file in map(Path, files):
        # A link, to a file or to a folder, may be what the range changes. So may its target.
        for path in {file, file.parent.resolve() / file.name, file.resolve()}:
            for top in filter(is_top, path.parents):
                names[top].add(path.relative_to(top).as_posix())
    return ((Git(top), inside) for top, inside in names.items() if is_same_project(git, commits, Git(top)))


def is_same_project(git: Git, commits: Collection[str], tree: Git) -> bool:
    if any(_has(tree, commit) for commit in commits):
        return True
    roots = tree.attempt("rev-list", "--max-parents=0", "HEAD", "--").output.split()
    return any(_has(git, root) for root in roots)


def _has(git: Git, commit: str) -> bool:
    return git.attempt("cat-file", "-e", f"{commit}^{{commit}}").ok


def _differing(old_git: Git, old: str, new_git: Git, new: str, tree: Git, names: Collection[str]) -> Iterator[str]:
    before, after, checked_out = _listing(old_git, old), _listing(new_git, new), _listing(tree, "HEAD")
    changed = {path for path, _ in before.items() ^ after.items()}
    for path in changed:
        if not (inside := [name.removeprefix(f"{path}/") for name in names if name.startswith(f"{path}/")]):
            continue
        submodule = Git(tree.folder / path)
        if path in before and path in after and _has(submodule, before[path]) and _has(submodule, after[path]):
            inside = list(_differing(submodule, before[path], submodule, after[path], submodule, inside))
        yield from (f"{path}/{name}" for name in inside)
    for name in names:
        if name in changed:
            yield name
        elif name in checked_out and name not in before:
            # It has another path in this working tree than in either commit.
            for path in changed:
                is_copy = checked_out[name] in (before.get(path), after.get(path))
                if path not in checked_out and (is_copy or PurePosixPath(path).name == PurePosixPath(name).name):
                    yield path


def _listing(git: Git, commit: str) -> Listing:
    entries = entries_of(git.attempt("ls-tree", "-r", "-z", "--full-tree", commit).output)
    return {path: about.split()[2] for path, about in entries.items()}
