"""The field `repro` of `find --json`. Users script against it: add fields, and never change one."""

from dataclasses import dataclass
from typing import Literal

from trainbisect.values.records.reproduction import LeftOut, Reproduction


@dataclass(frozen=True)
class ReproductionFields:
    folder: str
    status: Literal["works", "unconfirmed", "report-only", "not-written"]
    reason: str | None
    printed: list[str]
    left_out: list[LeftOut]
    log: str | None


def reproduction_fields(reproduction: Reproduction) -> ReproductionFields:
    return ReproductionFields(
        folder=reproduction.folder,
        status=reproduction.status.value,
        reason=reproduction.reason or None,
        printed=list(reproduction.printed),
        left_out=list(reproduction.left_out),
        log=reproduction.log,
    )
