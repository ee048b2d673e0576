"""A date in place of a revision's name."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone

from trainbisect.base.errors import SetupError


def moment_of(name: str, is_start: bool) -> datetime | None:
    """The start or the end of the day that it names, in UTC. A range of two days then holds both of them."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", name):
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(name).replace(tzinfo=timezone.utc) + timedelta(days=0 if is_start else 1)
        raise SetupError(f"{name} is not a date", next_step="YEAR-MONTH-DAY, such as 2025-03-01")
    return None


def nothing_by(name: str, history: str, first: datetime) -> SetupError:
    later = first.astimezone(timezone.utc) + timedelta(days=1)
    return SetupError(f"{history} has nothing from before {name}", next_step=f"{later:%Y-%m-%d}, or a later date")
