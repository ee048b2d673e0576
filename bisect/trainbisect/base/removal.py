"""Deleting a folder of the tool's own, whatever a run has done to it."""

import os
from pathlib import Path


def remove(path: Path) -> None:
    """Delete whatever is there, even folders that a workload made read only, and never follow a link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
        path.chmod(0o700)
    for entry in list(os.scandir(path)):
        if entry.is_dir(follow_symlinks=False):
            remove(Path(entry))
        else:
            os.unlink(entry)
    path.rmdir()
