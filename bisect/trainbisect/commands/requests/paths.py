"""Checks the places that a command will write to."""

import os
from pathlib import Path

from trainbisect.base.errors import SetupError


def require_writable(*paths: Path | None) -> None:
    """Call this before the search, which may take hours."""
    for path in filter(None, paths):
        nearest = next(each for each in (path.absolute(), *path.absolute().parents) if each.exists())
        if not os.access(nearest, os.W_OK) or not (nearest.is_dir() or nearest == path.absolute()):
            raise SetupError(f"{path} cannot be written", next_step="choose a place in a folder of your own")
