"""A verdict that leaves out numbers that a script printed must say so."""

import itertools
from collections.abc import Collection, Sequence

from trainbisect.base.formatting import listed
from trainbisect.values.measurement import Measurement
from trainbisect.values.quantity import meaning_of


def passed_over(ends: Sequence[Measurement], judged: Collection[str]) -> tuple[str, ...] | None:
    """The metrics that a script printed, if none of them was judged. None if one was, or if it is a benchmark."""
    printed = [end.printed for end in ends if end.from_script]
    names = tuple(dict.fromkeys(name for each in printed for name in each))
    return names if printed and set(names).isdisjoint(judged) else None


def passed_over_note(names: Sequence[str] | None) -> str:
    if names is None:
        return ""
    if names:
        return (
            f"Not judged, as it is not known which way is better: {listed(names, most=6)}. Name one with --metric, "
            "and add --higher-is-better or --lower-is-better."
        )
    return (
        "No metric was read from the script's output. `trainbisect metrics -- COMMAND` shows what a run gives, and "
        "--pattern or --metrics-file reads what it misses."
    )


def unread_note(end: Measurement) -> str:
    """On the printed values that would have been judged, had they only one reading."""
    reasons = (why for name, why in end.unread.items() if why.startswith(f"{name} ") and meaning_of(name).quantity)
    return "".join(f"Not judged: {why}. " for why in itertools.islice(reasons, 3)).rstrip()
