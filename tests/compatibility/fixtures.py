"""Reads what the released version wrote, and compares with it."""

import json
from pathlib import Path

COMMIT = "592f3ff"
FIXTURES = Path(__file__).parent / "released"


def released(name):
    return json.loads((FIXTURES / name).read_text(encoding="utf-8"))


def assert_holds(new, old, place="the top"):
    """Everything in `old` is in `new`, unchanged. Objects may have gained fields."""
    if isinstance(old, dict):
        assert isinstance(new, dict), place
        assert old.keys() <= new.keys(), f"{place} has lost {old.keys() - new.keys()}"
        for key, item in old.items():
            assert_holds(new[key], item, f"{place} > {key}")
    elif isinstance(old, list):
        assert isinstance(new, list), place
        assert len(new) == len(old), place
        for index, item in enumerate(old):
            assert_holds(new[index], item, f"{place} > {index}")
    else:
        assert (new, type(new)) == (old, type(old)), place
