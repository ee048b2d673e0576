"""Notes the machine and the variables of a search, to tell the user which change keeps it from being resumed."""

import json
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from trainbisect.base.atomic import write_file
from trainbisect.base.codec import decode, encode
from trainbisect.base.digest import digest
from trainbisect.base.formatting import listed
from trainbisect.config.machine import this_machine
from trainbisect.runner.variables import variables_that_matter

# Enough to tell which variable changed, and too few digits to confirm a guess at a password.
_DIGITS = 3


@dataclass(frozen=True)
class UnfinishedSearch:
    journal: str  # its key
    machine: Mapping[str, str]
    salt: str
    all_variables: str  # one digest
    variables: Mapping[str, str]  # the start of each value's digest

    @classmethod
    def here(cls, journal: str, salt: str = "") -> "UnfinishedSearch":
        salt, variables = salt or secrets.token_hex(8), variables_that_matter()
        machine = {name: str(value) for name, value in asdict(this_machine()).items()}
        short = {name: digest(salt, name, value)[:_DIGITS] for name, value in variables.items()}
        return cls(journal, machine, salt, digest(salt, variables), short)

    @classmethod
    def load(cls, path: Path) -> "UnfinishedSearch | None":
        with suppress(OSError, ValueError):
            return decode(cls, json.loads(path.read_bytes()))
        return None

    def save(self, path: Path) -> None:
        with suppress(OSError):  # the search can do without it, and the journal tells of a full disk
            write_file(path, json.dumps(encode(self)))

    def obstacle(self) -> str | None:
        """What has changed since the search began, in words. None if nothing has."""
        now, reasons = self.here(self.journal, self.salt), []
        if fields := _differing(self.machine, now.machine):
            same = "; machines that are alike can share a name through TRAINBISECT_MACHINE" * (fields == ["name"])
            reasons.append(f"the machine differs in its {listed(fields)}{same}")
        if now.all_variables != self.all_variables:
            names = listed(_differing(self.variables, now.variables))
            reasons.append(f"the environment differs in {names or 'a variable'}, which could change what is measured")
        return "; and ".join(reasons) or None


def _differing(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return sorted({name for name, _ in old.items() ^ new.items()})
