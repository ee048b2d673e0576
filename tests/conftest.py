import fcntl
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from tests.browser import browser, page
from tests.forked_command import SERVERS
from tests.repos import CHECKOUT
from tests.results import swept
from tests.stock_asv import asv
from tests.toys import desk, own_cache, primed_cache, toy, toy_cache, writable
from trainbisect.config.folders import cache_folder, close_caches

__all__ = ["asv", "browser", "desk", "own_cache", "page", "primed_cache", "swept", "toy", "toy_cache", "writable"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Tests run side by side, and torch's threads spin while they wait for a core: a 5 s run then takes two minutes.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Users' machines write bytecode, and without it a stale .pyc could never show.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# A shell's background job ignores SIGINT, and would pass that on to the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked slow")


def pytest_collection_modifyitems(config, items):
    slow = (
        pytest.mark.timeout(0) if config.getoption("--all") else pytest.mark.skip(reason="slow: run scripts/test --all")
    )
    for item in items:
        if item.get_closest_marker("slow"):
            item.add_marker(slow)


@pytest.fixture(autouse=True)
def _private_journal(tmp_path_factory, monkeypatch):
    """Tests share the cache, since environments are large, but never a journal. The coin is seeded."""
    SERVERS.take_usual_variables()
    monkeypatch.setenv("TRAINBISECT_SEED", "tests")
    journal = str(tmp_path_factory.mktemp("journal"))
    monkeypatch.setenv("TRAINBISECT_JOURNAL", journal)
    monkeypatch.setenv("TRAINBISECT_ALLOW_WRITE", journal)  # scripts count their runs there


@pytest.fixture(scope="session", autouse=True)
def _shared_cache_in_use():
    """A command that has the cache to itself weighs it after each new repository, for seconds if torch is in it."""
    with open(cache_folder() / "trainbisect.lock") as lock:
        close_caches()
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield


@pytest.fixture(scope="session")
def _lazy_collector(tmp_path_factory):
    folder = tmp_path_factory.mktemp("collector")
    (folder / "sitecustomize.py").write_text("import atexit, gc\ngc.set_threshold(10**6)\natexit.register(gc.freeze)\n")
    return folder


@pytest.fixture(autouse=True)
def _quick_torch(request, _lazy_collector, monkeypatch):
    """A short run spends two fifths of its time looking for garbage among the objects that importing torch makes."""
    if request.node.get_closest_marker("torch"):
        monkeypatch.setenv("PYTHONPATH", str(_lazy_collector), prepend=os.pathsep)
        SERVERS.only_for_runs["PYTHONPATH"] = os.environ["PYTHONPATH"]


@pytest.fixture
def no_writes(_private_journal, monkeypatch):
    """Runs take turns only where they may write to no real file."""
    monkeypatch.delenv("TRAINBISECT_ALLOW_WRITE")


@pytest.fixture(scope="session")
def transformers_repo():
    if "TRANSFORMERS_REPO" not in os.environ:
        pytest.skip("set TRANSFORMERS_REPO to a clone of huggingface/transformers")
    return Path(os.environ["TRANSFORMERS_REPO"])


@pytest.fixture(scope="session")
def shared_file():
    """Third-party test data, which is kept beside the checkout and not in it."""

    def locate(name):
        path = CHECKOUT.parent / "shared" / name
        if not path.exists():
            pytest.skip(f"the test data ../shared/{name} is not here")
        return path

    return locate
