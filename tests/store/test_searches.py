import json
import math
from dataclasses import replace
from datetime import datetime, timezone

from hypothesis import given
from hypothesis import strategies as st

from trainbisect.store.searches import load_search, load_searches, save_search
from trainbisect.values.change import ChangeKind
from trainbisect.values.measurement import Environment, Machine, Measurement, Observation
from trainbisect.values.metric import Direction, Failure, FailureKind, Metric
from trainbisect.values.records.search import Change, MetricOutcome, SearchRecord, Verdict
from trainbisect.values.revision import Revision

DATE = datetime(2023, 1, 1, tzinfo=timezone.utc)
GOOD, BAD = Revision("a" * 40, DATE), Revision("b" * 40, DATE, subject="Break it", parents=("a" * 40,))
CRASH = Failure(FailureKind.CRASH, "ValueError: N", message="ValueError: 3")
RECORD = SearchRecord(
    verdict=Verdict.FOUND,
    history="repo",
    workload="python train.py",
    benchmark=None,
    params={},
    good=GOOD,
    bad=BAD,
    length=1,
    measured=((0.0, GOOD), (1.0, BAD)),
    outcomes=(MetricOutcome(Metric("loss", Direction.LOWER_IS_BETTER), Verdict.FOUND),),
    changes=(Change("loss", ChangeKind.REGRESSION, 1.0, CRASH, BAD, (BAD,), 0.99),),
    measurements=(
        Measurement(GOOD.id, "key", {"loss": Observation(1.0, samples=(1.0, math.inf))}),
        Measurement(BAD.id, "key", {}, CRASH),
    ),
    reused=0,
    seconds=1.5,
    finished=DATE,
    machine=Machine("box", "Linux", "x86_64", "Some CPU", 2, 2**33),
    environments=(Environment("key", "3.10.1", {"torch": "2.1.2"}),),
    command="trainbisect find a..b -- python train.py",
)


@given(st.floats() | st.just(CRASH), st.text() | st.just("nan"))
def test_a_search_comes_back_whole_from_strict_json(tmp_path_factory, value, text):
    record = replace(RECORD, changes=(replace(RECORD.changes[0], before=value),), workload=text)
    path = save_search(tmp_path_factory.mktemp("results"), record)
    constants = []
    json.loads(path.read_text(), parse_constant=constants.append)
    assert not constants
    assert repr(load_search(path)) == repr(record)


def test_of_a_run_s_output_only_the_error_is_kept(tmp_path):
    crash = replace(CRASH, detail="a line of the log", log="/home/someone/run.log")
    quoting = replace(RECORD.measurements[0].metrics["loss"], origin="a line of the log")
    runs = (
        replace(RECORD.measurements[0], metrics={"loss": quoting}, unread={"x": "a line of the log"}),
        Measurement(BAD.id, "key", {}, crash),
    )
    path = save_search(tmp_path, replace(RECORD, changes=(replace(RECORD.changes[0], after=crash),), measurements=runs))
    assert "a line of the log" not in path.read_text()
    assert "someone" not in path.read_text()
    assert load_search(path) == RECORD
    path.write_text(path.read_text().replace('"detail": ""', '"detail": "as the first release stored it"'))
    assert load_search(path) == RECORD


def test_missing_optional_fields_and_unknown_fields_are_tolerated(tmp_path):
    path = save_search(tmp_path, RECORD)
    document = json.loads(path.read_text())
    del document["search"]["notes"]
    document["search"]["added_later"] = 1
    path.write_text(json.dumps(document))
    assert load_search(path) == RECORD


def test_newer_and_corrupt_records_are_named_and_skipped(tmp_path):
    save_search(tmp_path, RECORD)
    (tmp_path / "searches/newer.search").write_text('{"schema": 3}')
    (tmp_path / "searches/partial.search").write_text('{"schema": 1, "search": {"verdict": "found"}}')
    records, unreadable = load_searches(tmp_path)
    assert records == [RECORD]
    assert [file.path for file in unreadable] == ["searches/newer.search", "searches/partial.search"]
    assert "newer than" in unreadable[0].reason


def test_the_device_that_a_command_was_seen_to_use_is_kept(tmp_path):
    assert load_search(save_search(tmp_path, replace(RECORD, device="cuda"))).device == "cuda"


def test_repeating_a_search_replaces_it_and_another_search_does_not(tmp_path):
    for record in (RECORD, replace(RECORD, seconds=9.0), replace(RECORD, workload="other")):
        save_search(tmp_path, record)
    assert sorted(record.seconds for record in load_searches(tmp_path)[0]) == [1.5, 9.0]
