"""The order of runs. It follows from the search's seed, so a resumed search draws what the first one drew."""

import random


def toss(seed: str, first: int, second: int, turn: int) -> int:
    """One of the two, whatever the other turns gave."""
    return random.Random(f"{seed} {first} {second} {turn}").choice((first, second))


def shuffled(seed: str, first: int, second: int, turn: int) -> int:
    """Each once in every two turns, in a random order. This is for runs that only steer."""
    opener = toss(f"{seed} pairs", first, second, turn // 2)
    return first + second - opener if turn % 2 else opener
