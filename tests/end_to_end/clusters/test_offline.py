import json
import subprocess

import pytest

from tests.command_line import FEW_RUNS, PROGRAM, assert_refused, find, only_change, trainbisect
from tests.end_to_end.clusters.conftest import HELPER, RELEASES, SEARCH, found
from tests.end_to_end.loops.environments import USUAL, flags
from tests.indexes import serve_index, wheel
from tests.repos import Repo, write_files
from tests.toys import LOSS

ONLY_LOOPBACK = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")


@pytest.fixture(scope="module")
def cut_off():
    """The program, in a network namespace of its own."""
    if subprocess.run(" ".join(ONLY_LOOPBACK[:3]) + " ip link set lo up", shell=True, capture_output=True).returncode:
        pytest.skip("this machine makes no network namespace")
    return (*ONLY_LOOPBACK, *PROGRAM)


def test_after_prepare_a_search_of_releases_asks_the_index_nothing(home):
    with serve_index(HELPER, *RELEASES) as index:
        sizes = trainbisect("prepare", "--dry-run", "--index-url", index.url, *SEARCH).stdout
        assert [line.count("up to") for line in sizes.splitlines()] == [1, 1]
        assert not list((home.parent / "cache/trainbisect").glob("environments/*"))
        done = trainbisect("prepare", "--index-url", index.url, *SEARCH)
        assert done.stderr.index("to fetch") < done.stderr.index("installing")
        assert "--offline" in done.stdout
        index.requests.clear()
        found("--index-url", index.url, "--offline")
        assert index.requests == []


def test_a_range_of_commits_whose_pins_conflict_is_searched_offline_from_a_remote(home, toy, desk):
    def needing(pin, value):
        project = f"[project]\nname = 'toy'\nversion = '1'\ndependencies = ['{pin}']"
        return toy.commit("Change", {"pyproject.toml": project, "toy/__init__.py": f"VALUE = {value}"})

    (desk / "bench.py").write_text("import helper, toy\nprint('loss =', toy.VALUE)")
    start, _, culprit, _ = (
        needing("helper==1", 1),
        needing("helper==2", 1),
        needing("helper==3", 2),
        needing("helper==4", 2),
    )
    with serve_index(*(wheel("helper", f"{n}", uploaded="2020-01-01") for n in range(1, 5))) as index:
        search = (f"{start}..main", "--repo", toy.path.as_uri(), "--index-url", index.url, *FEW_RUNS, *LOSS)
        assert trainbisect("prepare", *search).returncode == 0
    toy.path.rename(toy.path.with_name("gone"))
    assert only_change(find("--offline", *search))["revision"] == culprit


def test_what_the_first_release_prepared_in_the_users_folder_is_used_offline_and_freed(home, tmp_path, monkeypatch):
    # The default folder is used as it is, as the first release used any empty one.
    cache, mine = tmp_path / "trainbisect", {"downloads/corpus.tar": "mine", "environments/thesis/bin/python": "mine"}
    monkeypatch.setenv("TRAINBISECT_CACHE", str(cache))
    with serve_index(HELPER, *RELEASES) as index:
        prepared = trainbisect(
            "prepare", "--index-url", index.url, *SEARCH, variables={"XDG_CACHE_HOME": str(tmp_path)}
        )
    assert prepared.returncode == 0
    (cache / "trainbisect-only.txt").unlink()
    (python,) = cache.glob("environments/*/bin/python")
    write_files(cache, mine)

    done = trainbisect("find", "--json", "--no-explain", "--offline", "--index-url", index.url, *SEARCH)
    assert only_change(json.loads(done.stdout))["revision"] == "2.0"
    assert "installing" not in done.stderr
    assert subprocess.run([python, "-c", "import helper"]).returncode == 0  # as a program's first line names it
    assert "0.0 MiB left" in trainbisect("clean").stdout
    assert [*cache.rglob("helper.py"), *cache.rglob("secret.py"), *cache.rglob("archive")] == []
    assert {name: (cache / name).read_text() for name in mine} == mine


def test_offline_names_what_the_cache_lacks(home):
    with serve_index(HELPER, wheel("other", "1.0"), *RELEASES) as index:
        offline = ("find", "--offline", "--index-url", index.url)
        assert_refused(trainbisect(*offline, *SEARCH), "lacks the list of secret's files", "trainbisect prepare")
        trainbisect("prepare", "--index-url", index.url, "2.0..3.0", *SEARCH[1:])
        assert_refused(trainbisect(*offline, *SEARCH), "lacks secret-1.0-py3-none-any.whl")
        assert_refused(
            trainbisect(*offline, "--with", "other", "2.0..3.0", *SEARCH[1:]), "lacks a package", "not found"
        )
    assert_refused(trainbisect("find", "--offline", "a..b", "--repo", "file:///gone", *LOSS), "lacks the repository")


def test_a_cached_search_goes_on_when_the_index_is_down(home):
    with serve_index(HELPER, *RELEASES) as index:
        found("--index-url", index.url)
    assert any("its last answer was used" in note for note in found("--index-url", index.url)["notes"])


TOKENISES = """
import datasets, toy
rows = datasets.load_dataset("poems", split="train").map(lambda row: {"length": toy.length(row["text"])})
made = datasets.Dataset.from_generator(lambda: ({"length": toy.length("a b")} for _ in range(1)))
print("loss =", sum(rows["length"]) + 100 * made[0]["length"])
"""


@pytest.mark.torch
def test_a_cached_data_set_loads_with_no_network_and_what_a_revision_computes_is_its_own(
    tmp_path, monkeypatch, cut_off
):
    """It has the name of a folder while it is prepared, and then only the cache has it, as with one from the Hub."""
    repo = Repo(tmp_path / "toy")
    start = repo.commit("Start", {"toy/__init__.py": "def length(text): return len(text)"})
    culprit = repo.commit("Split", {"toy/__init__.py": "def length(text): return len(text.split())"})
    write_files(tmp_path / "desk", {"poems/train.txt": "one two\nthree\n", "bench.py": TOKENISES})
    monkeypatch.chdir(tmp_path / "desk")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "huggingface"))
    search = (f"{start}..main", "--repo", repo, *flags([*USUAL, "datasets"]), *FEW_RUNS, *LOSS)
    assert "did not run" not in trainbisect("prepare", *search, variables={"HF_HUB_OFFLINE": "1"}).stdout
    (tmp_path / "desk/poems").rename(tmp_path / "gone")
    change = only_change(find("--offline", *search, program=cut_off))
    assert (change["revision"], change["before"], change["after"]) == (culprit, 312, 203)
    assert [file.name for file in (tmp_path / "huggingface").rglob("*.arrow")] == ["poems-train.arrow"]


@pytest.mark.torch
@pytest.mark.slow
def test_the_first_search_of_the_readme_runs_with_no_network(cut_off):
    workload = ("--bench", "mlm", "--device", "xla-cpu", "--precision", "fp16", "--metric", "loss_scale", "--hunks")
    assert trainbisect("prepare", "4.24.0..4.27.4", *workload).returncode == 0
    done = trainbisect("find", "4.24.0..4.27.4", *workload, "--offline", "--json", program=cut_off)
    change = only_change(json.loads(done.stdout))
    assert (change["revision"], len(change["hunks"])) == ("4.26.0", 1)
