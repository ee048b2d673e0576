"""What a run is good for. Quicker runs are good for less."""

from enum import IntEnum


class Evidence(IntEnum):
    HINT = 0  # it may only choose what is run next: it is cut short, or shares a random state with other runs
    OF_CHANGE = 1  # it is independent of other runs but skips some work, so it can prove a change and not rule one out
    FULL = 2
