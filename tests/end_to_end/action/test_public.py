"""Which environments may go to GitHub's cache."""

import pytest

from trainbisect.indexes.public import mark_if_public, public_environments
from trainbisect.indexes.settings import IndexSettings

PINNED = "numpy==2.0 \\\n    --hash=sha256:00\n"


@pytest.mark.parametrize(
    ("lock", "indexes", "is_public"),
    [
        (PINNED, {}, True),
        (PINNED + "torch @ https://download.pytorch.org/whl/cpu/torch-2.5.1-py3-none-any.whl\n", {}, True),
        (PINNED, {"extra": ("https://example.com/simple",)}, False),
        (PINNED, {"default": "https://pypi.org.example.com/simple"}, False),
        (PINNED, {"find_links": ("file:///wheels",)}, False),
        (PINNED + "ours @ git+https://example.com/ours.git@main\n", {}, False),
        (PINNED + "-e ../ours\n", {}, False),
    ],
)
def test_one_source_that_is_not_public_keeps_an_environment_out(tmp_path, lock, indexes, is_public):
    (venv := tmp_path / "venv").mkdir()
    mark_if_public(venv, lock, IndexSettings(**indexes))
    assert public_environments(tmp_path) == ([venv] if is_public else [])
