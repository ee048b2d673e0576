"""Weights that owe nothing to a revision's random numbers, or to the order in which it builds its modules."""

from __future__ import annotations

import zlib
from typing import Any, Iterable

import numpy as np
import torch


def seed_weights(parameters: Iterable[tuple[str, Any]], width: int) -> None:
    # The usual 0.02 suits a width of 768; scaled to the width, a narrow model learns from the first step.
    deviation = 0.02 * (768 / width) ** 0.5
    with torch.no_grad():
        for name, parameter in parameters:
            if parameter.dim() == 1:
                parameter.fill_(0.0 if name.endswith("bias") else 1.0)
                continue
            random = np.random.RandomState(zlib.crc32(name.encode()))
            parameter.copy_(torch.from_numpy(random.normal(0.0, deviation, tuple(parameter.shape))))
