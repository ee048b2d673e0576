import os

import pytest

from tests.repos import Repo
from trainbisect.history.git.commits import GitHistory


@pytest.fixture(autouse=True)
def git_config(tmp_path, monkeypatch):
    """The user's git configuration, empty unless a test writes it."""
    path = tmp_path / "gitconfig"
    for name in [name for name in os.environ if name.startswith("GIT_CONFIG")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(path))
    return path


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "the cache"


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "the repo")


@pytest.fixture
def history_of(cache):
    opened = []

    def open_history(repo):
        opened.append(GitHistory(str(repo), cache))
        return opened[-1]

    yield open_history
    for history in opened:
        history.close()
