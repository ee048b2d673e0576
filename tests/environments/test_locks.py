import json
import platform
import sys
from datetime import date
from pathlib import Path

import pytest

from trainbisect.environments.locks import Lock, Resolver
from trainbisect.environments.requirements import Requirements
from trainbisect.environments.uv import Uv

IN_FIRST_RELEASE, NOW = "b66120b4d4802e0161de.json", "60e9ff08f598caed976c.json"


@pytest.mark.parametrize("name", [IN_FIRST_RELEASE, NOW])
def test_a_kept_lock_is_not_resolved_again(tmp_path, monkeypatch, name):
    """A new field of Requirements changes every name, and could then change the environment of a nightly series."""
    monkeypatch.setattr(platform, "platform", lambda: "Linux-6-x86_64")
    monkeypatch.setattr(Uv, "run", lambda *_: pytest.fail("uv was asked"))
    (tmp_path / name).write_text(json.dumps({"schema": 1, "python": sys.executable, "minor": 10, "text": "dep==1\n"}))
    needs = Requirements(("dep",), ">=3.8", ("toy",), "cpu", (8,), ("dep",))
    lock = Resolver(Uv(tmp_path), tmp_path, (11,)).lock(needs, date(2024, 6, 20), Lock(Path(), 10, "near==1\n"))
    assert lock.pins == {"dep": "1"}
    assert (tmp_path / NOW).exists()
