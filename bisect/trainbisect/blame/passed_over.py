"""A verdict that rests on none of the numbers that a script printed must say so."""

from collections.abc import Collection, Sequence

from trainbisect.base.formatting import listed
from trainbisect.values.measurement import Measurement


def passed_over(ends: Sequence[Measurement], judged: Collection[str]) -> tuple[str, ...] | None:
    """The metrics that a script printed, if none of them was judged. None if one was, or if it is a benchmark."""
    printed = [end.printed for end in ends if end.printed is not None]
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
