"""Reads text as people save it, and makes it safe to show."""

import json
import re
from pathlib import Path

from trainbisect.base.redaction import has_credentials

_COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def read_text(path: Path, most_bytes: int = -1) -> str:
    """In UTF-8, 16 or 32, with or without a byte order mark: PowerShell writes `pip freeze > file` in UTF-16."""
    with path.open("rb") as file:
        data = file.read(most_bytes)
    return data.decode(json.detect_encoding(data), errors="replace")


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


def printable(text: str) -> str:
    """Replace control characters, with which a commit subject or a script's output could drive the terminal."""
    return _CONTROL.sub("\ufffd", text)


def web_address(url: str | None) -> str | None:
    """Only a web address becomes a link, since `javascript:` would run, and never one with a password in it."""
    return url if url and re.match(r"https?://[^/\s]+(/|$)", url) and not has_credentials(url) else None
