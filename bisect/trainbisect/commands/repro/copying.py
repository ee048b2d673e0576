"""Copies files into a reproduction, but for those that are large or hold a secret."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trainbisect.base.formatting import size_text
from trainbisect.base.redaction import redact_source
from trainbisect.base.text import read_text
from trainbisect.values.records.reproduction import LeftOut

_SECRET_NAME = re.compile(
    r"\..*|.*\.(?:env|key|pem|p12|pfx)|_netrc|id_[a-z\d]*sa|id_ed25519"
    r"|(?:.*[_.-])?(?:token|key|secrets?|password|passwd|credentials?)(?:\.(?!py$)\w+)?",
    re.IGNORECASE,
)
_ONE_LONG_WORD = re.compile(
    r"\s*(?=\S*\d)(?=\S*[A-Za-z])[\w+/=.-]{20,}\s*", re.ASCII
)  # as a file that holds only a key
SCRIPT_SUFFIXES = (".py", ".sh")


@dataclass(frozen=True)
class SizeLimits:
    each: int
    in_all: int


# GitHub takes an attachment of 25 MB, and source code packs to about a fifth.
USERS_FILES = SizeLimits(each=2**20, in_all=2**23)
PROJECTS_FILES = SizeLimits(each=2**22, in_all=2**26)


def copy_files(files: Mapping[str, Path], folder: Path, limits: SizeLimits, command: Sequence[str]) -> list[LeftOut]:
    """Copy each under its name, and return those that were not. `command` may give away what is a secret."""
    sizes = {name: path.stat().st_size for name, path in files.items() if path.is_file()}
    left_out, room = [], limits.in_all
    for name in sorted(sizes, key=lambda name: (not name.endswith(SCRIPT_SUFFIXES), sizes[name], name)):
        original, copy = files[name], folder / name
        if sizes[name] > min(limits.each, room):
            why = "it is large" if sizes[name] > limits.each else "the folder would grow too large"
            left_out.append(LeftOut(name, f"{why} ({size_text(sizes[name])})"))
        elif _holds_a_secret(original, command):
            left_out.append(LeftOut(name, "it may hold a secret"))
        else:
            room -= sizes[name]
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(original.read_bytes())
            copy.chmod(0o755 if original.stat().st_mode & 0o100 else 0o644)
    return sorted(left_out, key=lambda each: each.name)


def _holds_a_secret(path: Path, command: Sequence[str]) -> bool:
    if _SECRET_NAME.fullmatch(path.name) or _SECRET_NAME.fullmatch(path.resolve().name):
        return True
    text = read_text(path)
    return bool(_ONE_LONG_WORD.fullmatch(text)) or redact_source(text, command, path.name) != text
