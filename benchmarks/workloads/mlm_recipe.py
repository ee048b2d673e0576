"""What a size of the `mlm` benchmark supplies."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from .masking import Vocabulary


@dataclass(frozen=True)
class Recipe:
    model: Any
    vocabulary: Vocabulary
    train_rows: NDArray[Any]
    """Token ids in the order of training, every epoch written out, in whole batches."""
    eval_rows: NDArray[Any]
    batch: int
    eval_batch: int
    learning_rate: float
    max_grad_norm: float = 1.0
    notes: tuple[str, ...] = ()
