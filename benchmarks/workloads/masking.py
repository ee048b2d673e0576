"""BERT's masking, done once and from a seed, so that every revision trains on the same batches."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

IGNORED = -100
# The shares of the BERT paper: 15% of words are predicted; of those 80% are hidden and 10% replaced.
_PREDICTED, _HIDDEN, _REPLACED = 0.15, 0.8, 0.1


@dataclass(frozen=True)
class Vocabulary:
    size: int
    mask: int
    special: tuple[int, ...]
    padding: int | None


def masked(rows: NDArray[Any], vocabulary: Vocabulary, seed: int) -> dict[str, NDArray[Any]]:
    """Model inputs and labels for rows of token ids. A row's masks do not depend on the rows after it."""
    # RandomState, unlike NumPy's newer generators, promises the same stream in every version.
    choice, action, word = (np.random.RandomState([seed, stream]) for stream in range(3))
    draws = np.where(np.isin(rows, vocabulary.special), np.inf, choice.random_sample(rows.shape))
    # At least one word in each row: a batch with nothing to predict has a NaN loss.
    predicted = np.isfinite(draws) & ((draws < _PREDICTED) | (draws == draws.min(axis=1, keepdims=True)))
    actions = action.random_sample(rows.shape)
    inputs = np.where(predicted & (actions < _HIDDEN), vocabulary.mask, rows)
    inputs = np.where(predicted & (actions > 1 - _REPLACED), word.randint(vocabulary.size, size=rows.shape), inputs)
    attended = np.ones_like(rows) if vocabulary.padding is None else rows != vocabulary.padding
    return {
        "input_ids": inputs.astype(np.int64),
        "attention_mask": attended.astype(np.int64),
        "labels": np.where(predicted, rows, IGNORED).astype(np.int64),
    }
