"""Each fault is caused for real, in a process with a cap on its memory and its time."""

import json
import os
import resource
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from tests.command_line import FEW_RUNS, PROGRAM, assert_refused, find, is_running, only_change, trainbisect, wait_until
from tests.indexes import serve_index, wheel
from tests.toys import LOSS, SCRIPT


def capped(*arguments, before=(), file_bytes=resource.RLIM_INFINITY):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))

    command = [*before, *PROGRAM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, preexec_fn=limit)


@pytest.mark.parametrize(
    ("code", "words", "timeout"),
    [
        ("import time; time.sleep(1000)", "still running after 4 s", 4),
        ("import ctypes; ctypes.string_at(0)", "crashed with SIGSEGV", 60),
        ("import os; os.kill(os.getpid(), 9)", "lack of memory", 60),  # the signal that the kernel sends
        ("b'x' * 2**32", "MemoryError", 60),
        ("while True: print('x' * 2**22)", "printed more than 1 GiB", 120),
    ],
)
def test_a_fault_in_one_commit_is_contained_and_reported_with_its_log(toy, code, words, timeout):
    toy.filler(1)
    toy.code(f"print('about to fail')\n{code}")  # in the middle, where the search looks first
    toy.value(1.0)
    culprit = toy.value(2.5)
    done = capped("find", *toy.range, "--timeout", timeout, "--no-explain", *FEW_RUNS, *LOSS)
    assert f"culprit      {culprit[:9]}" in done.stdout
    (line,) = [line for line in done.stdout.splitlines() if line.startswith("  failed")]
    assert words in line
    assert 0 < Path(line.rpartition("(log: ")[2].rstrip(")")).stat().st_size <= 2**20


@pytest.mark.usefixtures("writable")
def test_children_that_a_run_leaves_behind_are_ended(toy, desk):
    toy.value(2.5)
    daemon = (
        "import subprocess\nchild = subprocess.Popen(['sleep', '999'], start_new_session=True)\n"
        "print(child.pid, file=open('pids', 'a'))"
    )
    (desk / "bench.py").write_text(SCRIPT + daemon)
    assert capped("find", *toy.range, *FEW_RUNS, *LOSS).returncode == 0
    wait_until(lambda: not any(is_running(int(pid)) for pid in (desk / "pids").read_text().split()))


def test_a_full_disk_is_an_error_and_the_search_carries_on_when_there_is_room(toy, desk, tmp_path):
    private = ("unshare", "--map-root-user", "--mount", "sh", "-c")
    small = tmp_path / "small"
    small.mkdir()
    if not shutil.which("unshare") or subprocess.run([*private, f"mount -t tmpfs none {small}"]).returncode:
        pytest.skip("needs a mount namespace, for a small file system")
    culprit = toy.step(before=100, after=100)
    # The journal's disk has one page, which a few measurements fill.
    session = f"""
        mount -t tmpfs -o size=4k none {small}; export TRAINBISECT_JOURNAL={small} SMALL=1
        "$@"; echo $? >status
        mount -o remount,size=1m {small}; "$@"
    """
    (desk / "bench.py").write_text(SCRIPT + "for n in range(9): print(f'metric_{n} = 1')")
    done = capped("find", "--json", *toy.range, *LOSS, before=(*private, session, "sh"))
    assert (desk / "status").read_text() == "2\n"
    assert "No space left" in done.stderr
    assert "Traceback" not in done.stderr
    answer = json.loads(done.stdout)
    assert only_change(answer)["revision"] == culprit
    assert answer["reused"] > 0


def test_an_interrupted_install_is_made_again(toy, own_cache):
    culprit = toy.value(2.5)
    installing, killed = threading.Event(), threading.Event()
    with serve_index(wheel("dep", "1.0")) as index:
        answer = index.answer

        def stalling(path, accept):
            if list(own_cache.glob("environments/*/pyvenv.cfg")):
                installing.set()
                killed.wait(60)
            return answer(path, accept)

        index.answer = stalling
        arguments = (*toy.range, "--index-url", index.url, "--with", "dep", *FEW_RUNS, *LOSS)
        search = subprocess.Popen([*PROGRAM, "find", *arguments], start_new_session=True)
        assert installing.wait(60)
        os.killpg(search.pid, signal.SIGKILL)
        search.wait()
        killed.set()
        assert only_change(find(*arguments))["revision"] == culprit


@pytest.mark.parametrize(
    "pattern", ["environments/*/lib/*/site-packages/dep.py", "locks/*", "bytecode/**/*", "trees/*/git/index"]
)
def test_a_damaged_cache_entry_is_made_again(toy, desk, own_cache, pattern):
    culprit = toy.value(2.5)
    (desk / "bench.py").write_text("import dep\ndep.VALUE\n" + SCRIPT)
    with serve_index(wheel("dep", "1.0", {"dep.py": "VALUE = 'a long enough value'"})) as index:
        arguments = (*toy.range, "--index-url", index.url, "--with", "dep", "--fresh", *FEW_RUNS, *LOSS)
        find(*arguments)
        damaged = [path for path in own_cache.glob(pattern) if path.is_file()]
        assert damaged
        for path in damaged:
            os.truncate(path, 10)
        assert only_change(find(*arguments))["revision"] == culprit


def test_two_searches_share_a_cache_a_journal_and_a_results_folder(toy, desk, own_cache):
    first = toy.step(2.5)
    middle = toy.head
    second = toy.step(7.5)
    searches = [
        subprocess.Popen(
            [*PROGRAM, "find", ends, "--repo", toy.path, "--json", "--results", "results", *FEW_RUNS, *LOSS],
            stdout=subprocess.PIPE,
        )
        for ends in (f"{toy.start}..{middle}", f"{middle}..main")
    ]
    answers = [json.loads(search.communicate(timeout=300)[0]) for search in searches]
    assert [only_change(answer)["revision"] for answer in answers] == [first, second]
    assert len(list(desk.glob("results/searches/*.search"))) == 2


def test_a_wheel_that_fails_the_index_s_hash_is_refused(toy):
    toy.value(2.5)
    with serve_index(wheel("forged", "1.0", sha256="0" * 64)) as index:
        assert_refused(trainbisect("find", *toy.range, "--index-url", index.url, "--with", "forged", *LOSS), "ash")


def test_credentials_reach_no_journal_log_report_or_page(toy, desk, own_cache, tmp_path):
    toy.filler(1)
    toy.code("import os\nraise ValueError(os.environ['HF_TOKEN'] + ' at https://me:url-secret@example.com/')")
    toy.value(1.0)
    toy.value(2.5)
    url = "https://me:url-secret@example.com/toy.git"
    variables = {"HF_TOKEN": "variable-secret", "GIT_CONFIG_COUNT": "1"}
    variables |= {"GIT_CONFIG_KEY_0": f"url.{toy.path}.insteadOf", "GIT_CONFIG_VALUE_0": url}
    outputs = ("--markdown", "report.md", "--html", "page.html", "--results", "results")
    arguments = (f"{toy.start}..main", "--repo", url, *outputs, *FEW_RUNS, *LOSS, "--hub_token", "argument-secret")
    done = trainbisect("find", *arguments, variables=variables)
    assert "ValueError: ***" in done.stdout
    folders = (desk, own_cache / "logs", own_cache / "repositories", Path(os.environ["TRAINBISECT_JOURNAL"]))
    written = [path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert not any(b"-secret" in content for content in [*written, done.stdout.encode(), done.stderr.encode()])


def test_a_range_beyond_the_limit_is_refused(toy, monkeypatch, toy_cache):
    from trainbisect.base.errors import SetupError
    from trainbisect.history.git import commits as git

    monkeypatch.setattr(git, "MOST_REVISIONS", 10)
    toy.filler(11)
    with pytest.raises(SetupError, match="has 11 commits, and the limit is 10"):
        git.GitHistory(str(toy.path), toy_cache).between(toy.start, "main")
