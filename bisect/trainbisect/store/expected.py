"""expected.toml, in which a maintainer marks events as expected."""

from dataclasses import fields
from pathlib import Path

import tomli

from trainbisect.base.codec import decode
from trainbisect.base.text import read_text
from trainbisect.values.events import Expected
from trainbisect.values.results import Unreadable

FILE = "expected.toml"
_SCHEMA = 1


def load_expected(results: Path) -> tuple[list[Expected], list[Unreadable]]:
    """A file that cannot be used is named and skipped, so its events stay open."""
    if not (results / FILE).exists():
        return [], []
    try:
        document = tomli.loads(read_text(results / FILE))
        if document.pop("schema", _SCHEMA) != _SCHEMA:
            raise ValueError("it is for a newer trainbisect")
        tables = decode(list[dict[str, object]], document.pop("expected", []))
        known = [each.name for each in fields(Expected)]
        for key in (*document, *(key for table in tables for key in table if key not in known)):
            raise ValueError(f"there is no key {key!r}; each [[expected]] has {', '.join(known)}")
        return [decode(Expected, table) for table in tables], []
    except (OSError, ValueError) as error:
        return [], [Unreadable(FILE, str(error))]
