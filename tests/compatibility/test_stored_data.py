"""What the released versions stored still opens, whole."""

import json
import shutil

import pytest
import tomli

from tests.command_line import find, only_change, trainbisect
from tests.compatibility.fixtures import (
    COMMIT,
    FIXTURES,
    LATER_COMMIT,
    LATER_FIXTURES,
    assert_holds,
    program_of,
    released,
    with_new_series,
)
from tests.toys import LOSS
from trainbisect.base.codec import encode
from trainbisect.commands.requests.options import options_from
from trainbisect.config.folders import saved_folder
from trainbisect.experiment.unfinished import UnfinishedSearch
from trainbisect.report.find.json import search_json
from trainbisect.store.asv.side_file import load_side, save_side
from trainbisect.store.expected import load_expected
from trainbisect.store.journal import Journal, JournalRun
from trainbisect.store.saved import read_saved, write_saved
from trainbisect.store.searches import load_search, load_searches, save_search
from trainbisect.workloads.choice import workload_for

RESULTS = FIXTURES / "results"


def each_file(pattern):
    paths = sorted(path for folder in (FIXTURES, LATER_FIXTURES) for path in folder.glob(pattern))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def as_written(fields):
    """For `json.loads` of an old file: what of it must survive."""
    if "outcomes" in fields:
        fields.pop("precision")  # which is in `params` too
    if "sitting" in fields:
        fields.pop("leftovers", None)  # which has no meaning now that each run has its own files
    if "sitting" in fields and fields.get("warm"):  # it kept the unit and the digits of a speed whose value it withheld
        given = fields["metrics"]
        for key in fields.keys() & {"resolution", "units"}:
            fields[key] = {name: each for name, each in fields[key].items() if name in given}
        fields["printed"] = fields["printed"] and [name for name in fields["printed"] if name in given]
    return fields


def in_format_1(fields):
    """For `json.loads` of a new file. It undoes the migration, so that whatever that lost is missed."""
    if "timing_group" not in fields:
        return fields | {"schema": 1} if "schema" in fields else fields
    metrics, group = fields["metrics"], fields["timing_group"]

    def column(key):
        return {name: each[key] for name, each in metrics.items() if each[key]}

    place = [group["worker"]["host"], group["worker"]["device"]] if group["worker"]["host"] else []
    return fields | {
        "warm": {"cold": False, "forked": True}[group["launcher"]],
        "metrics": {name: each["value"] for name, each in metrics.items()},
        "samples": column("samples"),
        "resolution": column("resolution"),
        "units": column("unit"),
        "aliases": list(column("by_name_only")),
        "meanings": column("whole_name"),
        "origins": column("origin"),
        "printed": list(column("printed")) if fields["from_script"] else None,
        "ambiguous": fields["unread"],
        "sitting": "/".join([group["call"], *place, *(["shared"] if group["crowded"] else [])]),
    }


def journal_records(path, read):
    return [json.loads(line, object_hook=read)["record"] for line in path.read_text().splitlines()]


@each_file("*.jsonl")
def test_a_journal_is_read_whole(tmp_path, path):
    copy = Journal(tmp_path, "copy")
    for record in Journal(path.parent, path.stem).records():
        if isinstance(record, JournalRun):
            copy.append(record.context, record.measurement, record.search)
        else:
            copy.append_state(record)
    assert_holds(journal_records(copy.path, in_format_1), journal_records(path, as_written))


@each_file("results/searches/*")
def test_a_stored_search_is_read_whole_and_written_back_in_its_place(tmp_path, path):
    """It is written back without its runs' output and logs, which `show` still reads from the old file."""
    outputs = []

    def without_output(fields):
        outputs.extend(filter(None, [fields.get("detail"), fields.get("log"), *fields.get("ambiguous", {}).values()]))
        emptied = {"detail": "", "ambiguous": {}, "log": None}
        return as_written(fields) | {name: emptied[name] for name in emptied if name in fields}

    copy = save_search(tmp_path, load_search(path))
    assert copy.name == path.name
    assert_holds(
        json.loads(copy.read_text(), object_hook=in_format_1), json.loads(path.read_text(), object_hook=without_output)
    )
    assert all(repr(output) in repr(read_saved(path)) for output in outputs)


@each_file("saved/*")
def test_a_saved_search_is_read_whole(tmp_path, path):
    def without_output(fields):
        return as_written(fields) | ({"ambiguous": {}} if "ambiguous" in fields else {})

    write_saved(tmp_path, read_saved(path))
    copy = json.loads((tmp_path / path.name).read_text(), object_hook=in_format_1)
    assert_holds(copy, json.loads(path.read_text(), object_hook=without_output))


def test_stored_searches_give_the_json_that_they_printed():
    records, unreadable = load_searches(RESULTS)
    assert not unreadable
    assert_holds(json.loads(json.dumps([search_json(each) for each in reversed(records)])), released("searches.json"))


def test_saved_searches_are_listed_and_shown_as_they_were(desk):
    shutil.copytree(LATER_FIXTURES / "saved", saved_folder())
    assert_holds(json.loads(trainbisect("list", "--json").stdout), released("list.json", LATER_FIXTURES))
    for name, shown in released("shown.json", LATER_FIXTURES).items():
        assert_holds(json.loads(trainbisect("show", name, "--json").stdout), shown)


@each_file("results/*/*.trainbisect")
def test_a_side_file_is_read_whole_and_written_back_the_same(tmp_path, path):
    save_side(tmp_path / path.name, load_side(path))
    assert_holds(json.loads((tmp_path / path.name).read_text()), json.loads(path.read_text()))


@each_file("results")
def test_results_give_the_site_data_that_they_gave(desk, path):
    shutil.copytree(path, desk / "results")
    done = trainbisect("publish")
    assert (done.returncode, done.stderr) == (0, "")
    assert_holds(json.loads((desk / "site/data/results.json").read_text()), released("site.json", path.parent))
    assert len(list((desk / "site/searches").iterdir())) == len(list(path.glob("searches/*")))


def test_expected_events_are_read_whole():
    (expected,), unreadable = load_expected(LATER_FIXTURES / "results")
    assert not unreadable
    assert_holds(encode(expected), tomli.loads((LATER_FIXTURES / "results/expected.toml").read_text())["expected"][0])


def test_a_project_file_still_names_the_series_that_it_measured(toy, desk):
    shutil.copy(LATER_FIXTURES / "trainbisect.toml", desk)
    shutil.copy(desk / "bench.py", desk / "fit.py")
    assert trainbisect("run", "main", "--repo", toy.path, "--bench", "fit").returncode == 0
    expected = with_new_series(released("results/benchmarks.json", LATER_FIXTURES), "peak_memory_bytes")
    assert_holds(released("results/benchmarks.json", desk), expected)


def test_the_note_of_an_interrupted_search_is_read_whole():
    note = UnfinishedSearch.load(LATER_FIXTURES / "interrupted.unfinished")
    assert_holds(encode(note), released("interrupted.unfinished", LATER_FIXTURES))


@pytest.fixture(scope="session")
def released_program(tmp_path_factory):
    return program_of(COMMIT, tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="session")
def later_program(tmp_path_factory):
    return program_of(LATER_COMMIT, tmp_path_factory.mktemp("released"))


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


@pytest.mark.parametrize("program", ["released_program", "later_program"])
def test_the_runs_of_a_search_that_a_released_version_began_are_reused(toy, program, request, monkeypatch):
    monkeypatch.setenv("HOSTNAME", "node-1")  # which those versions made part of the journal's name
    culprit = toy.step(before=30, after=20)
    old = request.getfixturevalue(program)
    begun = find(*toy.range, "--max-measurements", 6, *LOSS, program=old, status=3)
    resumed = find(*toy.range, *LOSS)
    assert only_change(resumed)["revision"] == culprit
    assert 2 <= resumed["reused"] <= begun["measurements"]  # the ends, at least: the search chooses the rest


def test_a_search_that_1ebce67_began_in_another_job_is_resumed(toy, later_program):
    toy.step(before=30, after=20)
    one, another = ({"SLURMD_NODENAME": node} for node in ("one", "another"))
    find(*toy.range, "--max-measurements", 6, *LOSS, program=later_program, status=3, variables=one)
    resumed = find(*toy.range, *LOSS, variables=another)
    assert resumed["reused"] >= 2
    assert not resumed["notes"]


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
