"""Rows of uneven length for a causal language model, and their padding."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
import torch

from .generated_text import sentences
from .masking import IGNORED

Row = Sequence[int]
_SHORTEST = 3


def uneven_rows(batches: int, batch: int, length: int, seed: int) -> list[Row]:
    """Batches of short and of long rows take turns. A mean for each batch then differs from a mean over all tokens."""
    rows = sentences(batches * batch, 2 * length, seed)
    is_long = np.arange(len(rows)) // batch % 2
    extra = np.random.RandomState([seed, 3]).randint(length // 4, size=len(rows))
    return [row[:size].tolist() for row, size in zip(rows, np.where(is_long, length - extra, _SHORTEST + extra))]


def padded(rows: Sequence[Row], length: int, on_the_left: bool = False) -> list[dict[str, Any]]:
    """All get one length, since XLA compiles each shape anew. Padding is masked, so its id does not matter."""

    def filled(values: Row, filler: int) -> Any:
        padding = [filler] * (length - len(values))
        return torch.tensor([*padding, *values] if on_the_left else [*values, *padding])

    # No token comes before the first, so it is not predicted, wherever the padding is.
    return [
        {
            "input_ids": filled(row, 0),
            "attention_mask": filled([1] * len(row), 0),
            "labels": filled([IGNORED, *row[1:]], IGNORED),
        }
        for row in rows
    ]
