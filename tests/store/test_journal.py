import json
import math
import multiprocessing
import zlib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainbisect.base.errors import SetupError
from trainbisect.store.journal import VERSION, Journal
from trainbisect.values.measurement import Measurement, Observation, TimingGroup, WorkerId, observed
from trainbisect.values.metric import Failure, FailureKind

FULL = Measurement(
    revision="abc",
    environment="env",
    metrics={
        "step": Observation(0.15, "s", 0.01, (0.1, 0.2), True, "train step", "step: 0.15 s", True),
        **observed({"scale": math.inf, "floor": -math.inf}),
    },
    failure=Failure(FailureKind.CRASH, "KeyError", "line one\nline two \u2028 é \udcff"),
    seconds=0.1,
    timing_group=TimingGroup("s", WorkerId("host", "MIG/0"), crowded=True),
    run=3,
    facts={"dtype": "nan"},
    notes=("inf",),
    unread={"n": "1,234"},
)


def numbered(run):
    return Measurement("abc", "env", observed({"loss": 1.25}), run=run)


def rewrite(journal, change, version=VERSION):
    record = json.loads(journal.path.read_text().splitlines()[-1])["record"]
    change(record["measurement"])
    checksum = f"{zlib.crc32(json.dumps(record, separators=(',', ':')).encode()):08x}"
    journal.path.write_text(json.dumps({"version": version, "checksum": checksum, "record": record}) + "\n")


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal", "key")


def test_measurements_come_back_whole_and_in_order(journal):
    assert journal.read() == []
    journal.append("one", FULL)
    journal.append("two", numbered(1))
    assert Journal(journal.path.parent, "key").read() == [("one", FULL), ("two", numbered(1))]


def test_nan_is_stored_as_valid_json(journal):
    journal.append("", replace(FULL, metrics=observed({"loss": math.nan}), failure=None))
    json.loads(journal.path.read_text(), parse_constant=pytest.fail)
    assert math.isnan(journal.read()[0][1].value("loss"))


def test_each_key_has_its_own_file_inside_the_folder(tmp_path):
    keys = ["a", "A", "../a", "a/b", "", "x" * 500]
    for key in keys:
        Journal(tmp_path, key).append(key, FULL)
    assert [Journal(tmp_path, key).read() for key in keys] == [[(key, FULL)] for key in keys]
    assert len(list(tmp_path.glob("*.jsonl"))) == len(keys)


def test_truncation_at_any_byte_loses_only_the_record_that_it_cuts(journal):
    entries = [("", numbered(1)), ("", FULL), ("", numbered(3))]
    for entry in entries:
        journal.append(*entry)
    whole = journal.path.read_bytes()
    for size in range(len(whole) + 1):
        journal.path.write_bytes(whole[:size])
        assert journal.read() == entries[: whole[: size + 1].count(b"\n")]


@given(data=st.data(), values=st.lists(st.floats(allow_nan=False), min_size=1, max_size=3), context=st.text())
def test_appending_after_a_torn_line_loses_nothing_more(tmp_path_factory, data, values, context):
    journal = Journal(tmp_path_factory.mktemp("torn"), "key")
    entries = [(context, Measurement("abc", "env", observed({"x": value}))) for value in values]
    for entry in entries:
        journal.append(*entry)
    whole = journal.path.read_bytes()
    size = data.draw(st.integers(0, len(whole)))
    journal.path.write_bytes(whole[:size])
    journal.append("after", FULL)
    assert journal.read() == [*entries[: whole[: size + 1].count(b"\n")], ("after", FULL)]


def test_no_damaged_byte_changes_a_value(journal):
    journal.append("", numbered(1))
    line = journal.path.read_bytes()
    for place in range(len(line) - 1):
        for byte in (b"7", b"\0", b"\xff"):
            journal.path.write_bytes(line[:place] + byte + line[place + 1 :] + b"[]\n3\n" + line)
            assert journal.read() == [("", numbered(1))] * (1 + (line[place : place + 1] == byte))


def test_lines_of_a_newer_version_are_skipped_and_kept(journal):
    journal.append("", numbered(1))
    rewrite(journal, lambda measurement: None, version=VERSION + 1)
    newer = journal.path.read_bytes()
    journal.append("", numbered(2))
    assert journal.read() == [("", numbered(2))]
    assert journal.path.read_bytes().startswith(newer)


def test_optional_fields_may_be_missing_or_unknown(journal):
    journal.append("", FULL)
    rewrite(journal, lambda measurement: measurement.update(added_later=measurement.pop("notes")))
    assert journal.read() == [("", replace(FULL, notes=()))]


def append_many(folder, context):
    for run in range(25):
        Journal(folder, "key").append(context, replace(numbered(run), notes=("x" * 50_000,)))


def test_two_processes_lose_none_of_each_others_lines(tmp_path):
    writers = [multiprocessing.get_context("spawn").Process(target=append_many, args=(tmp_path, c)) for c in "ab"]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    entries = Journal(tmp_path, "key").read()
    for context in "ab":
        assert [measurement.run for owner, measurement in entries if owner == context] == list(range(25))


def test_a_folder_that_cannot_be_written_names_the_way_out(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="TRAINBISECT_JOURNAL"):
        Journal(tmp_path / "file", "key").append("", FULL)
