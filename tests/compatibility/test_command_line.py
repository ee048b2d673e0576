"""Flags, JSON and exit codes stay as they were released. More may be added."""

import json
import re
import subprocess
import sys
from itertools import product

import pytest

from tests.compatibility import scenarios
from tests.compatibility.fixtures import assert_holds, released, with_new_series
from tests.repos import CHECKOUT

VARIABLES = "CACHE CACHE_LIMIT JOURNAL MACHINE REPO SEND_FILES SEND_VARIABLES SHARE_DEVICES SOURCE TMP XLA_WHEELS"


def test_every_released_flag_is_given_as_before_and_no_new_one_is_required():
    flags, old = scenarios.flags(), released("flags.json")
    for command, place in product(("compare", "explain"), (1, 2)):  # two environments can now take their place
        old[command][f"argument {place}"]["required"] = False
    assert_holds(flags, old)
    assert not [flag for name in old for flag, how in flags[name].items() if how["required"] and flag not in old[name]]


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_a_call_gives_the_released_status_and_json(desk, name):
    scenarios.project(desk.parent / "toy")
    new, old = scenarios.answer(name), released("answers.json")[name]
    if name == "explain: no model":  # it was refused, and is now profiled
        old["status"] = 0
    if name in ("find: a crash", "find: a fix"):  # it was null, and may now name the failing line
        old["json"]["changes"][0]["explanation"] = new["json"]["changes"][0]["explanation"]
    if "notes" in (old["json"] or ()):  # a report may say more than it did
        new["json"]["notes"] = [note for note in new["json"]["notes"] if note in old["json"]["notes"]]
    assert_holds(without_effort(new), without_effort(old))


def without_effort(data, key=""):
    """How many runs a verdict takes, and so how sure and how precise it is, may change. Those fields' types may not."""
    if key in ("measurements", "reused", "confidence", "ruled_out", "interval"):
        return [without_effort(item, key) for item in data] if isinstance(data, list) else type(data).__name__
    if isinstance(data, dict):
        return {key: without_effort(item, key) for key, item in data.items()}
    if isinstance(data, list):
        return [without_effort(item) for item in data]
    return data


def test_every_released_variable_is_still_named_by_the_code():
    code = "".join(path.read_text() for path in (CHECKOUT / "bisect").rglob("*.py"))
    assert set(VARIABLES.split()) <= set(re.findall(r'"TRAINBISECT_(\w+)"', code))


def test_asv_finds_the_released_benchmarks_through_the_released_plugin(tmp_path):
    config = json.loads((CHECKOUT / "asv.conf.json").read_text())
    assert config["plugins"] == [".trainbisect.asv_plugin"]
    listing = tmp_path / "benchmarks.json"
    discover = [sys.executable, "-m", "asv.benchmark", "discover", CHECKOUT / config["benchmark_dir"], listing]
    subprocess.run(discover, check=True)
    found = {each["name"]: each for each in json.loads(listing.read_text())}
    assert_holds(found, with_new_series(released("asv_benchmarks.json"), "_per_second"))
