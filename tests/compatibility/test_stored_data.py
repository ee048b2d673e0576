"""What the released version stored still opens, whole."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.command_line import find, only_change, trainbisect
from tests.compatibility.fixtures import COMMIT, FIXTURES, assert_holds, released
from tests.repos import CHECKOUT
from tests.toys import LOSS
from trainbisect.commands.requests.options import options_from
from trainbisect.report.find.json import search_json
from trainbisect.store.asv.side_file import load_side, save_side
from trainbisect.store.journal import Journal
from trainbisect.store.saved import read_saved
from trainbisect.store.searches import load_search, load_searches, save_search
from trainbisect.workloads.choice import workload_for

RESULTS = FIXTURES / "results"


def test_a_journal_is_read_whole_and_written_back_the_same(tmp_path):
    copy = Journal(tmp_path, "copy")
    for entry in Journal(FIXTURES, "journal").read():
        copy.append(*entry)
    old, new = (path.read_text().splitlines() for path in (FIXTURES / "journal.jsonl", copy.path))
    assert_holds([json.loads(line)["record"] for line in new], [json.loads(line)["record"] for line in old])


@pytest.mark.parametrize("path", sorted(RESULTS.glob("searches/*")), ids=lambda path: path.name)
def test_a_stored_search_is_read_whole_and_written_back_in_its_place(tmp_path, path):
    """It is written back without its runs' output, which `show` still reads from the old file."""
    outputs = []

    def without_output(fields):
        outputs.extend(filter(None, [fields.get("detail")]))
        return fields | {"detail": ""} if "detail" in fields else fields

    copy = save_search(tmp_path, load_search(path))
    assert copy.name == path.name
    assert_holds(json.loads(copy.read_text()), json.loads(path.read_text(), object_hook=without_output))
    assert all(repr(output) in repr(read_saved(path)) for output in outputs)


def test_stored_searches_give_the_json_that_they_printed():
    records, unreadable = load_searches(RESULTS)
    assert not unreadable
    assert_holds(json.loads(json.dumps([search_json(each) for each in reversed(records)])), released("searches.json"))


@pytest.mark.parametrize("path", sorted(RESULTS.glob("*/*.trainbisect")), ids=lambda path: path.name)
def test_a_side_file_is_read_whole_and_written_back_the_same(tmp_path, path):
    save_side(tmp_path / path.name, load_side(path))
    assert_holds(json.loads((tmp_path / path.name).read_text()), json.loads(path.read_text()))


def test_results_give_the_site_data_that_they_gave(desk):
    shutil.copytree(RESULTS, desk / "results")
    done = trainbisect("publish")
    assert (done.returncode, done.stderr) == (0, "")
    assert_holds(json.loads((desk / "site/data/results.json").read_text()), released("site.json"))
    assert len(list((desk / "site/searches").iterdir())) == len(released("searches.json"))


@pytest.fixture(scope="session")
def released_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", COMMIT, "bisect", "benchmarks"], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout does not have the released commit, {COMMIT}")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    # Not through PYTHONPATH, since other variables would mean another journal.
    start = f"import sys; sys.path.insert(0, {str(folder / 'bisect')!r}); import trainbisect.__main__"
    return sys.executable, "-c", start


@pytest.mark.parametrize("flags", [("--hunks",), ("--jobs", 2)])
def test_a_search_that_the_released_version_finished_steers_and_is_confirmed_anew(toy, released_program, flags):
    culprit = toy.step(before=30, after=20)
    old = find(*toy.range, *flags, *LOSS, program=released_program)
    new = find(*toy.range, *flags, *LOSS)
    assert only_change(new)["revision"] == culprit
    assert new["reused"] > old["measurements"] / 2
    assert new["measurements"] > 0


def test_hunks_that_the_released_version_proved_on_one_worker_are_found_again_on_another(toy, released_program):
    toy.step(before=30, after=20)
    old = find(*toy.range, "--jobs", 2, "--hunks", *LOSS, program=released_program)
    new = find(*toy.range, "--jobs", 2, "--hunks", *LOSS)
    assert only_change(new)["hunks"] == only_change(old)["hunks"] != []
    assert new["reused"] > old["measurements"] / 2


def test_a_search_that_the_released_version_began_is_carried_on(toy, released_program, monkeypatch):
    monkeypatch.setenv("TRAINBISECT_SEED", "1")
    culprit = toy.step(before=30, after=20)
    begun = find(*toy.range, "--max-measurements", 6, *LOSS, program=released_program, status=3)
    resumed, unbroken = find(*toy.range, *LOSS), find(*toy.range, "--fresh", *LOSS)
    assert only_change(resumed)["revision"] == culprit
    assert resumed["reused"] == begun["measurements"] == 6
    assert resumed["measurements"] == unbroken["measurements"] - 6


def test_a_fact_that_was_stored_as_a_number_is_read_as_text(tmp_path):
    document = json.loads(next(RESULTS.glob("searches/*")).read_text())
    document["search"]["measurements"][0]["facts"] = {"layers": 2}
    (tmp_path / "old.search").write_text(json.dumps(document))
    assert load_search(tmp_path / "old.search").measurements[0].facts == {"layers": "2"}


def test_the_model_of_a_released_search_is_read_from_its_description(tmp_path):
    documents = (json.loads(path.read_text()) for path in RESULTS.glob("searches/*"))
    document = next(each for each in documents if each["search"]["benchmark"])
    document["search"]["workload"] = "mlm, gpt2, xla-cpu, fp16, tiny"
    (tmp_path / "old.search").write_text(json.dumps(document))
    params = {"model": "gpt2", "device": "xla-cpu", "precision": "fp16", "size": "tiny"}
    assert load_search(tmp_path / "old.search").params == params


@pytest.mark.parametrize(
    ("flags", "fingerprint"),
    [
        (
            {"bench": "mlm", "device": "xla-cpu", "precision": "fp16", "metrics": ("loss_scale",)},
            "ffc149e5b5b060c65645",
        ),
        ({"bench": "mlm", "size": "full", "model": "org/model", "max_steps": 3}, "3b4dcea9519de4c482a1"),
        ({"bench": "attention-mask", "runtime": "ort", "model": "gpt2"}, "d8df26879fbb2a513778"),
        ({"bench": "half-parity"}, "63f859bf7e8992e8b197"),
    ],
)
def test_a_benchmark_s_runs_are_looked_up_under_their_released_name(flags, fingerprint):
    options = options_from(flags)
    assert workload_for(options.workload, options.verdict.metrics).fingerprint == fingerprint
