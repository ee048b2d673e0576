"""Which package index to use."""

import os

PYPI = "https://pypi.org/simple"


def index_url(given: str | None) -> str | None:
    """The user's flag, or else their setting for uv or pip. None leaves it at PyPI."""
    settings = map(os.environ.get, ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"))
    return given or next(filter(None, settings), None)
