"""The tool's side of laying a revision's files over a working tree, in one run's view."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from trainbisect.values.revision import FollowedTree, Source
from trainbisect_probe.isolation.stale_reads import OriginalWatches
from trainbisect_probe.isolation.view import MOUNTS, View


def with_revision(view: View, source: Source, scratch: Path) -> tuple[View, Source]:
    """The view that shows the revision's files, and the source less those that cannot follow it there."""
    for link in filter(Path.is_symlink, (source.tree / name for name in source.commit.linked)):
        if view.writes_for_real(stored := os.path.realpath(link)):  # a write would reach the user's LFS store
            link.unlink()
            shutil.copyfile(stored, link)
    followed = tuple(_where_possible(each, view) for each in source.followed)
    laid = [
        (
            str(each.top),
            str(source.tree),
            [name for name in each.differing if name not in source.commit.files],
            [name for name in each.differing if name in source.commit.files],
        )
        for each in followed
        if each.differing
    ]
    for number, each in enumerate(followed):
        laid += _for_git(each, source, view, scratch / f"git{number}")
    return view.replaced(laid=laid), replace(source, followed=followed)


def _for_git(
    tree: FollowedTree, source: Source, view: View, folder: Path
) -> Iterator[tuple[str, str, list[str], list[str]]]:
    """So that a run which asks git finds the revision checked out, and no edits."""
    paths = tree.git_files if source.commit.git_files else ()
    if not any(view.writes_for_real(str(path)) or not os.access(path.parent, os.W_OK) for path in paths):
        for path, content in zip(paths, source.commit.git_files, strict=False):
            (own := folder / content.name).mkdir(parents=True)
            shutil.copyfile(content, own / path.name)
            yield str(path.parent), str(own), [], [path.name]


def _where_possible(tree: FollowedTree, view: View) -> FollowedTree:
    """Not where writes are real, behind a link of the user's, or in a folder that they cannot write to."""
    differing = set(tree.differing)

    @cache
    def is_open(folder: str) -> bool:
        path = os.path.join(tree.top, folder).rstrip("/")
        if folder and not is_open(os.path.dirname(folder)):
            return False
        if folder in differing or not os.path.lexists(path):
            return True
        return os.path.isdir(path) and not os.path.islink(path) and os.access(path, os.W_OK)

    left = {
        name for name in differing if view.writes_for_real(f"{tree.top}/{name}") or not is_open(os.path.dirname(name))
    }
    return replace(tree, names=tree.names - left, differing=tuple(sorted(differing - left))) if left else tree


@contextmanager
def noting_originals(view: View, source: Source, is_alone: bool) -> Iterator[list[str]]:
    """Without mounts, a shell that uses an absolute path reads the user's file. The list gets each of those."""
    read: list[str] = []
    with closing(OriginalWatches(lambda kind, path: read.append(path))) as watches:
        if is_alone and view.protection != MOUNTS and sys.platform == "linux":
            for tree in source.followed:
                for name in tree.differing:
                    watches.add(f"{tree.top}/{name}")
        yield read
        watches.tell()
