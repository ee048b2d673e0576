"""The ways in which two ends fail to make a range, in the same words for every history."""

from trainbisect.base.errors import SetupError


def empty_range(good: str, bad: str) -> SetupError:
    return SetupError(
        f"the range {good}..{bad} is empty: both ends are the same revision",
        next_step="name an older revision first, and a newer one second",
    )


def reversed_range(good: str, bad: str) -> SetupError:
    return SetupError(f"the range is reversed: {good} comes after {bad}", next_step=f"{bad}..{good}")
