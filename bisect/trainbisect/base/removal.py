"""Deleting a folder of the tool's own, whatever a run has done to it."""

import os
import shutil
from pathlib import Path


def remove(path: Path) -> None:
    """Delete whatever is there, even folders that a workload made read only, and never follow a link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                folder.chmod(0o700)
    shutil.rmtree(path)
