import json
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.store.test_searches import BAD, CRASH, GOOD, RECORD
from trainbisect.base.errors import SetupError
from trainbisect.commands.saved import list_saved, open_saved, save
from trainbisect.config.folders import saved_folder
from trainbisect.store.searches import load_search
from trainbisect.values.change import Outcome
from trainbisect.values.metric import Metric
from trainbisect.values.records.comparison import Comparison, ComparisonRecord

COMPARISON = ComparisonRecord(
    history="repo",
    workload="python train.py",
    base=GOOD,
    head=BAD,
    comparisons=(
        Comparison(Metric("loss", tolerance=0.02), math.nan, CRASH, None, None, Outcome.BROKEN, 4),
        Comparison(Metric("seconds"), 1.0, 2.0, 1.0, (-math.inf, math.inf), Outcome.UNCLEAR, 4),
    ),
    confidence=0.99,
    measurements=4,
    seconds=1.0,
    machine=RECORD.machine,
    environments=RECORD.environments,
    command="trainbisect compare a b -- python train.py",
)


def file_of(name):
    return saved_folder() / f"{name}.search"


@pytest.mark.parametrize("record", [RECORD, COMPARISON, replace(COMPARISON, search=RECORD, passed_over=())])
def test_a_record_comes_back_whole(record):
    assert repr(open_saved(save(record)).record) == repr(record)


def test_a_saved_search_can_be_copied_into_a_results_folder():
    assert load_search(file_of(save(RECORD))) == RECORD


def test_saves_at_the_same_time_are_all_kept():
    with ThreadPoolExecutor(8) as pool:
        names = list(pool.map(save, [RECORD] * 24))
    found, unreadable = list_saved()
    assert (sorted(each.id for each in found), unreadable) == (sorted(set(names)), [])
    assert len(found) == 24


def test_the_newest_is_listed_first():
    names = [save(record) for record in (RECORD, COMPARISON, RECORD)]
    assert [each.id for each in list_saved()[0]] == names[::-1]


def test_the_start_of_an_id_will_do_unless_another_shares_it():
    for name in ("ab12", "ab123", "ac"):
        file_of(save(RECORD)).rename(file_of(name))
    assert [open_saved(name).id for name in ("ab12", "ab123", " AC")] == ["ab12", "ab123", "ac"]
    with pytest.raises(SetupError, match="several ids: ab12, ab123"):
        open_saved("ab")
    for name in ("", "*", "b", "../searches/ac"):
        with pytest.raises(SetupError, match="no saved search has the id"):
            open_saved(name)
    with pytest.raises(SetupError, match="no such file"):
        open_saved("gone.search")


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"schema": 3}, "format 3 is newer"),
        ({"comparison": []}, "missing or wrong"),
        ({"comparison": {"search": 3}}, "missing or wrong"),
        ({"schema": 1, "comparison": {"search": 3}}, "not a stored search"),
        ({"comparison": {}}, "missing or wrong"),
        ({"finished": "2024-01-01T00:00:00"}, "when it finished"),
        ({"finished": None}, "when it finished"),
        ({"folder": 3}, "missing or wrong"),
    ],
)
def test_a_damaged_or_newer_file_is_named_and_left_as_it_is(edit, reason):
    sound, path = save(RECORD), file_of(save(COMPARISON))
    path.write_text(text := json.dumps(json.loads(path.read_text()) | edit))
    found, (skipped,) = list_saved()
    assert ([each.id for each in found], skipped.path) == ([sound], str(path))
    with pytest.raises(SetupError, match=reason):
        open_saved(path.stem)
    assert path.read_text() == text


def test_a_secret_that_an_earlier_release_stored_is_hidden_when_it_is_read():
    name = save(replace(COMPARISON, workload="python train.py --api_key madeup-sesame", notes=("saw madeup-sesame",)))
    assert "sesame" not in repr(open_saved(name)) + repr(list_saved())
