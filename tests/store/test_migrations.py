"""Old spellings that the files in tests/compatibility/ happen not to have."""

import json

import pytest

from tests.compatibility.fixtures import FIXTURES
from trainbisect.base.errors import CorruptError
from trainbisect.store.migrations import rename_journal
from trainbisect.store.searches import load_search
from trainbisect.values.launch import Launcher
from trainbisect.values.measurement import Observation, TimingGroup, WorkerId


@pytest.fixture
def load(tmp_path):
    """A benchmark's search of version 1, with these fields, and with `run` laid over its first measurement."""

    def loaded(run=(), **fields):
        documents = (json.loads(path.read_text()) for path in FIXTURES.glob("results/searches/*"))
        document = next(each for each in documents if each["search"]["benchmark"])
        document["search"]["measurements"][0].update(run)
        document["search"].update(fields)
        (tmp_path / "old.search").write_text(json.dumps(document))
        return load_search(tmp_path / "old.search")

    return loaded


def test_a_fact_that_was_stored_as_a_number_is_read_as_text(load):
    assert load({"facts": {"layers": 2}}).measurements[0].facts == {"layers": "2"}


def test_the_model_of_a_search_is_read_from_its_description(load):
    params = {"model": "gpt2", "device": "xla-cpu", "precision": "fp16", "size": "tiny"}
    assert load(workload="mlm, gpt2, xla-cpu, fp16, tiny").params == params


@pytest.mark.parametrize(
    ("sitting", "group"),
    [
        ("call", TimingGroup("call", launcher=Launcher.FORKED)),
        ("call/host/GPU 0", TimingGroup("call", WorkerId("host", "GPU 0"), launcher=Launcher.FORKED)),
        ("call/host//shared", TimingGroup("call", WorkerId("host"), crowded=True, launcher=Launcher.FORKED)),
    ],
)
def test_a_sitting_is_read_as_a_timing_group(load, sitting, group):
    assert load({"sitting": sitting, "warm": True}).measurements[0].timing_group == group


def test_samples_do_not_bring_back_a_speed_that_a_warm_run_withheld(load):
    run = load({"metrics": {"loss": "inf"}, "samples": {"samples_per_second": [1, 2]}}).measurements[0]
    assert run.metrics == {"loss": Observation(float("inf"))}


@pytest.mark.parametrize(("printed", "from_script"), [(None, False), ([], True)])
def test_a_script_that_printed_nothing_is_not_taken_for_a_benchmark(load, printed, from_script):
    assert load({"printed": printed}).measurements[0].from_script is from_script


def test_the_rest_of_a_half_hidden_secret_is_hidden(load):
    record = load(command="train --password *** madeup sesame' --steps 3", next_command="train --password *** x'")
    assert (record.command, record.next_command) == ("train --password *** --steps 3", "train --password ***")


@pytest.mark.parametrize("run", [{"metrics": None}, {"units": []}, {"sitting": 3}, {"facts": ""}])
def test_a_malformed_run_makes_the_file_corrupt(load, run):
    with pytest.raises(CorruptError, match="not a stored search"):
        load(run)


def test_a_journal_is_never_renamed_over_another(tmp_path):
    old, new, free = (tmp_path / name for name in ("old", "new", "free"))
    old.write_text("old")
    new.write_text("new")
    assert not rename_journal(old, new)
    assert rename_journal(old, free)
    assert not rename_journal(old, tmp_path / "another")
    assert (new.read_text(), free.read_text()) == ("new", "old")
