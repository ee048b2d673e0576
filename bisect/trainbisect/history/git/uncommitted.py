"""What a working tree holds that its last commit does not."""

from collections.abc import Collection
from pathlib import Path

from trainbisect.history.git.command import Git


def uncommitted(git: Git, commits: Collection[str], read: Collection[str]) -> list[str]:
    """Empty unless one of the commits is checked out. Of new files only code counts, and not a script that was run."""
    top = git.attempt("rev-parse", "--show-toplevel")
    if not top.ok or git.attempt("rev-parse", "HEAD").output not in commits:
        return []
    status = git.attempt("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all").output
    used = {Path(file).resolve() for file in read}
    entries = ((entry[:2], entry[3:]) for entry in status.split("\0") if entry)
    return [
        name
        for state, name in entries
        if state != "??" or (name.endswith(".py") and Path(top.output, name) not in used)
    ]
