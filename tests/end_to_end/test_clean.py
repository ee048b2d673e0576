import fcntl
import os
import subprocess
from unittest import mock

import pytest

from tests.command_line import FEW_RUNS, PROGRAM, assert_refused, find, trainbisect, wait_until
from tests.indexes import serve_index, wheel
from tests.repos import write_files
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


@pytest.mark.usefixtures("writable")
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


MINE = {
    "projects/thesis/model.pt": "w" * MEGABYTE,
    f"projects/{'a' * 32}.json": "{}",
    "logs/train-20240131.log": "mine",
    "downloads/corpus.tar": "mine",
    "downloads/2024013112000000/corpus.tar": "mine",
    "uv/python/bin/python": "mine",
    "weighed": "mine",
}
TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"
UV_TAG = {"uv/CACHEDIR.TAG": TAG}


def outside_the_subfolder(cache):
    files = (path.relative_to(cache) for path in cache.rglob("*") if path.is_file())
    return {str(path): (cache / path).read_text() for path in files if path.parts[0] != "trainbisect"}


@pytest.mark.parametrize("used_while_empty", [False, True])
def test_neither_the_limit_nor_clean_touches_the_users_files_in_the_folder_that_they_named(
    toy, cache, used_while_empty
):
    toy.value(2.5)
    if used_while_empty:
        trainbisect("clean", "--dry-run")
    write_files(cache, MINE)
    find(*toy.range, *FEW_RUNS, *LOSS, variables={"TRAINBISECT_CACHE_LIMIT": "1K"})
    assert (cache / "trainbisect/weighed").exists()
    assert "0.0 MiB left" in trainbisect("clean").stdout
    assert outside_the_subfolder(cache) == MINE


def test_a_folder_of_the_users_that_has_the_tools_name_is_left_too(cache):
    write_files(cache / "trainbisect", MINE)
    assert trainbisect("clean").stdout.startswith(f"{cache}/trainbisect/trainbisect,")
    assert outside_the_subfolder(cache / "trainbisect") == MINE


def test_naming_the_folder_that_clean_prints_finds_the_same_cache(cache):
    first = trainbisect("clean", "--dry-run").stdout
    assert trainbisect("clean", "--dry-run", variables={"TRAINBISECT_CACHE": first.partition(",")[0]}).stdout == first


def test_clean_leaves_the_runs_in_flight(cache):
    write_files(cache_folder(), {"runs/one/output.bin": "so far"})
    clean.clean(0)
    assert large_files(cache) == {"output.bin"}


@pytest.fixture
def earlier_cache(cache):
    """As the first release filled a folder that was empty."""
    environment = f"environments/{'a' * 20}"
    marks = dict.fromkeys(("trainbisect.lock", f"{environment}.complete"), "")
    tag = {"CACHEDIR.TAG": TAG, **UV_TAG}
    write_files(cache, marks | tag | {f"{environment}/torch.bin": "w" * MEGABYTE, "uv/archive-v0/a/wheel.bin": "w"})
    return cache


def test_clean_frees_what_the_first_release_left_among_the_users_files(earlier_cache):
    write_files(earlier_cache, MINE)
    assert "freed 1.0 MiB; 0.0 MiB left" in trainbisect("clean").stdout
    assert large_files(earlier_cache) == set()
    assert outside_the_subfolder(earlier_cache) == MINE | UV_TAG


def test_a_cache_of_uvs_that_the_user_chose_is_not_taken_over(earlier_cache):
    assert trainbisect("clean", variables={"UV_CACHE_DIR": str(earlier_cache / "uv")}).returncode == 0
    assert outside_the_subfolder(earlier_cache) == {"uv/archive-v0/a/wheel.bin": "w"} | UV_TAG


def test_a_kind_that_the_user_linked_to_another_disk_stays_there(earlier_cache, tmp_path):
    (earlier_cache / "environments").symlink_to((earlier_cache / "environments").rename(tmp_path / "disk"))
    assert trainbisect("clean").returncode == 0
    assert (earlier_cache / "trainbisect/environments").resolve() == tmp_path / "disk"
    assert large_files(tmp_path / "disk") == {"torch.bin"}


def test_nothing_is_moved_from_under_a_search_of_the_first_release(earlier_cache):
    before = outside_the_subfolder(earlier_cache)
    with (earlier_cache / "trainbisect.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        assert_refused(trainbisect("clean"), "an earlier release", str(earlier_cache))
    assert outside_the_subfolder(earlier_cache) == before


def test_a_limit_that_is_no_size_is_refused(cache):
    assert_refused(trainbisect("doctor", variables={"TRAINBISECT_CACHE_LIMIT": "plenty"}), "plenty", "20G")
