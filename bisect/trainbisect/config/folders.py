"""Where the tool keeps things."""

import os
from pathlib import Path

import platformdirs

from trainbisect.store.cache import open_cache


def cache_folder() -> Path:
    """What can be made again: environments, source trees, logs."""
    return open_cache(_chosen("TRAINBISECT_CACHE", platformdirs.user_cache_path("trainbisect")))


def journal_folder() -> Path:
    return _chosen("TRAINBISECT_JOURNAL", platformdirs.user_data_path("trainbisect") / "journal")


def _chosen(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().resolve()
