from pathlib import Path

import numpy as np
import pytest

import trainbisect
from trainbisect.api.keywords import keywords_for
from trainbisect.commands.requests.flags import FIND_FLAGS


def test_values_are_taken_as_people_write_them(monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    given = {"metrics": "loss", "command": ("python", Path("a b.py"), 8, 0.5), "repo": "~/project", "jobs": np.int64(2)}
    given |= {"min_effect": "5%", "timeout": 60, "params": {"rank": [8, 64], "fused": True}, "bench": None}
    flags = keywords_for(*FIND_FLAGS)(lambda **flags: flags)(**given)
    assert {name: flags[name] for name in given} == {
        "metrics": ("loss",),
        "command": ("python", "a b.py", "8", "0.5"),
        "repo": "/home/someone/project",
        "jobs": 2,
        "min_effect": 0.05,
        "timeout": 60.0,
        "params": ("rank=8", "rank=64", "fused=true"),
        "bench": None,
    }


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"command": "python train.py --api_key madeup"}, "command= is one string"),
        ({"command": ["python", None]}, "command= cannot take None"),
        ({"command": {"python", "train.py"}}, "type set"),
        ({"command": ["python", "a\0b"]}, "null character"),
        ({"ends": ("v1", "v2")}, "ends= cannot take a value of type tuple"),
        ({"ends": "main"}, "is not a range"),
        ({"ends": None}, "no range to search"),
        ({"good_env": "old.txt"}, "two different histories"),
        ({"metrics": [1]}, "metrics= cannot take"),
        ({"params": "rank=8"}, "a dictionary"),
        ({"params": {"rank": []}}, "no value for rank"),
        ({"params": {"rank": [8, 64]}}, "both 8 and 64"),
        ({"device": "cpu", "params": {"device": "cuda"}}, "both cpu and cuda"),
        ({"jobs": 0}, "1 or more"),
        ({"jobs": True}, "a whole number"),
        ({"max_measurements": 2.5}, "a whole number"),
        ({"confidence": 99}, "100% or more"),
        ({"confidence": 0.5}, "not in the range"),
        ({"confidence": None}, "cannot take None"),
        ({"timeout": float("nan")}, "not a number"),
        ({"save": "no"}, "True or False"),
        ({"higher_is_better": True, "lower_is_better": True}, "contradict"),
        ({"repo": 3}, "a string or a Path"),
        ({"data": "missing.txt"}, "no file"),
        ({"results": "bench.py"}, "is a file"),
        ({"results": "bench.py/results"}, "cannot be written"),
    ],
)
def test_a_wrong_value_is_refused_with_its_cause(desk, keywords, cause):
    with pytest.raises(trainbisect.SetupError, match=cause) as refusal:
        trainbisect.find(**{"ends": "v1..v2", "repo": desk, "command": ["python", "bench.py"]} | keywords)
    assert "madeup" not in str(refusal.value)


def test_an_unknown_or_missing_keyword_is_a_type_error_as_for_any_function():
    with pytest.raises(TypeError, match="stop_after"):
        trainbisect.find("v1..v2", stop_after=3)
    with pytest.raises(TypeError, match="bench"):
        trainbisect.run("v1..v2")


@pytest.mark.parametrize("function", [trainbisect.compare, trainbisect.explain])
def test_two_revisions_are_neither_a_range_nor_numbers(desk, function):
    with pytest.raises(trainbisect.SetupError, match="two revisions, not a range"):
        function("v1..v2", "main", repo=desk)
    with pytest.raises(trainbisect.SetupError, match="type float"):
        function(4.10, 4.11, repo=desk)
