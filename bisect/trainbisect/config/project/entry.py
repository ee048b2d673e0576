"""A value of the file, with its place there, so that each mistake can name the file and the key."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import listed
from trainbisect.base.spelling import likely_meant
from trainbisect.config.project.file import UNDECODED, shown


def value_text(value: object) -> str:
    """Text, whole numbers, truth values and lists are spelled in TOML as in JSON, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def key_text(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else value_text(key)


@dataclass(frozen=True)
class TomlEntry:
    file: Path
    keys: tuple[str, ...]
    value: object

    @property
    def place(self) -> str:
        return ".".join(map(key_text, self.keys))

    def mistake(self, problem: str, next_step: str, *details: str) -> SetupError:
        return SetupError(f"{shown(self.file)}: {self.place} {problem}", *details, next_step=next_step)

    def child(self, key: str, value: object) -> "TomlEntry":
        return TomlEntry(self.file, (*self.keys, key), value)

    def table(self, example: str) -> dict[str, "TomlEntry"]:
        if not isinstance(self.value, dict):
            raise self.mistake("is not a table", example)
        return {key: self.child(key, value) for key, value in self.value.items()}

    def fields(
        self, known: Collection[str], example: str, synonyms: dict[str, str] | None = None
    ) -> dict[str, "TomlEntry"]:
        """A table of known keys, in which `_` is as good as `-`. A misspelt key could loosen a gate in silence."""
        fields: dict[str, TomlEntry] = {}
        for key, entry in self.table(example).items():
            name = key.replace("_", "-")
            if name not in known:
                meant = (synonyms or {}).get(name) or likely_meant(name, known)
                advice = f"write {meant}" if meant else "remove it, or move it under its own heading"
                raise entry.mistake("is not a key that belongs there", advice, f"the keys are: {listed(known)}")
            if fields.setdefault(name, entry) is not entry:
                raise entry.mistake(f"repeats {fields[name].keys[-1]}", "keep one")
        return fields

    def text(self) -> str:
        """A number or a truth value is taken as it was typed."""
        if not isinstance(self.value, str | int) or "\0" in str(self.value):
            raise self.mistake("is not text or a number", 'a plain value, as in "text" or 8')
        if UNDECODED in str(self.value):
            raise self.mistake("holds a character that is not UTF-8", "save the file as UTF-8")
        return json.dumps(self.value) if isinstance(self.value, bool) else str(self.value)

    def texts(self) -> tuple[str, ...]:
        """One value is as good as a list of one."""
        values = self.value if isinstance(self.value, list) else [self.value]
        return tuple(replace(self, value=each).text() for each in values)

    def truth(self) -> bool:
        if (word := self.text().lower()) not in ("true", "false"):
            raise self.mistake("is neither true nor false", f"{self.keys[-1]} = true")
        return word == "true"

    def count(self) -> int:
        if not re.fullmatch(r"0*[1-9][0-9]{0,11}", self.text().strip()):
            raise self.mistake("is not a whole number above 0", f"{self.keys[-1]} = 30")
        return int(self.text())
