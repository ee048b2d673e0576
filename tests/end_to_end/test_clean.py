import os
import subprocess
from unittest import mock

import pytest

from tests.command_line import FEW_RUNS, PROGRAM, assert_refused, find, trainbisect, wait_until
from tests.indexes import serve_index, wheel
from tests.toys import LOSS, SCRIPT
from trainbisect.commands import clean
from trainbisect.config.folders import cache_folder

MEGABYTE = 2**20


@pytest.fixture
def cache(desk, tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINBISECT_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("UV_CACHE_DIR", raising=False)
    return tmp_path / "cache"


def large_files(cache):
    return {path.name for path in cache.rglob("*.bin")}


def test_the_limit_drops_what_was_used_longest_ago_and_clean_frees_the_rest(toy, cache):
    toy.value(2.5)
    wheels = [wheel(name, "1.0", {f"{name}.bin": os.urandom(4 * MEGABYTE)}) for name in ("one", "two", "three")]
    with serve_index(*wheels) as index:
        for name in ("one", "two", "one", "three"):
            arguments = (*toy.range, "--index-url", index.url, "--with", name, *FEW_RUNS, *LOSS)
            find(*arguments, variables={"TRAINBISECT_CACHE_LIMIT": "11M"})
        assert large_files(cache) == {"one.bin", "three.bin"}
        assert "environments" in trainbisect("clean", "--dry-run").stdout
        assert large_files(cache) == {"one.bin", "three.bin"}
        assert "0.0 MiB left" in trainbisect("clean").stdout
        assert large_files(cache) == set()
        assert find(*arguments)["reused"] > 0  # the journal is kept


def test_the_cache_is_not_weighed_again_for_each_entry_that_is_dropped(cache):
    for age in range(40):
        (tree := cache_folder() / "trees" / str(age)).mkdir(parents=True)
        (tree / f"{age}.bin").write_bytes(os.urandom(MEGABYTE // 4))
        os.utime(tree, (1000 - age, 1000 - age))
    with mock.patch.object(clean, "sizes", wraps=clean.sizes) as weigh:
        clean.clean(MEGABYTE * 9 // 8)
    assert large_files(cache) == {f"{age}.bin" for age in range(4)}
    assert weigh.call_count == 3


def test_clean_leaves_a_running_search_alone(toy, desk, cache):
    toy.value(2.5)
    (desk / "bench.py").write_text(
        SCRIPT + "import os, time\nopen('began', 'w')\nwhile not os.path.isdir('go'): time.sleep(0.05)"
    )
    search = subprocess.Popen([*PROGRAM, "find", *toy.range, "--timeout", "100", *LOSS])
    wait_until((desk / "began").exists)
    done = trainbisect("clean")
    (desk / "go").mkdir()
    assert_refused(done, "is using the cache")
    assert search.wait() == 0


def test_clean_never_deletes_what_it_did_not_make(cache):
    (cache / "logs").mkdir(parents=True)
    (cache / "logs/mine.txt").write_text("mine")
    assert trainbisect("clean").returncode == 0
    assert (cache / "logs/mine.txt").read_text() == "mine"
    (cache / "trainbisect/results").mkdir()
    (cache / "trainbisect/results/mine.txt").touch()
    assert trainbisect("clean").returncode == 0
    assert (cache / "trainbisect/results/mine.txt").exists()


def test_a_limit_that_is_no_size_is_refused(cache):
    assert_refused(trainbisect("doctor", variables={"TRAINBISECT_CACHE_LIMIT": "plenty"}), "plenty", "20G")
