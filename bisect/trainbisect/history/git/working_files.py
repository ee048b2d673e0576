"""Which of the files that a run read from a working tree are not the same in two revisions."""

from collections.abc import Collection
from pathlib import Path

from trainbisect.history.git.command import Git


def edited_among(git: Git, old: str, new: str, files: Collection[str]) -> list[str]:
    top = git.attempt("rev-parse", "--show-toplevel")
    real = {Path(file).resolve() for file in files}
    if not top.ok or not any(file.is_relative_to(top.output) for file in real):
        return []
    edited = git.run("diff-tree", "-r", "-z", "--name-only", "--diff-filter=M", old, new).split("\0")
    return [name for name in edited if Path(top.output, name) in real]
