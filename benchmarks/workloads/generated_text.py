"""A seeded language that a small BERT learns within a few dozen steps.

Each sentence keeps to one topic, and each topic has its own words. A hidden word can be guessed only from the rest of
its sentence, so the loss falls only if attention, its mask and the optimizer all work.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .masking import Vocabulary

_PAD, _START, _END, _MASK = _SPECIAL = (0, 1, 2, 3)
_TOPICS = 7
_WORD_SHARES = (0.55, 0.25, 0.15, 0.05)

# 32 tokens: a multiple of 8, as a GPU's tensor cores need.
VOCABULARY = Vocabulary(size=len(_SPECIAL) + _TOPICS * len(_WORD_SHARES), mask=_MASK, special=_SPECIAL, padding=_PAD)


def sentences(count: int, length: int, seed: int) -> NDArray[Any]:
    """Rows of token ids, up to a quarter of each being padding. A larger count adds rows and changes none."""
    topic, word, ending = (np.random.RandomState([seed, stream]) for stream in range(3))
    words = word.choice(len(_WORD_SHARES), size=(count, length), p=_WORD_SHARES)
    rows: NDArray[Any] = len(_SPECIAL) + topic.randint(_TOPICS, size=(count, 1)) * len(_WORD_SHARES) + words
    end = ending.randint(length * 3 // 4 - 1, length, size=(count, 1))
    rows[:, 0] = _START
    rows[np.arange(length) == end] = _END
    rows[np.arange(length) > end] = _PAD
    return rows
