"""Sees a loss scale that is applied without a GradScaler, as DeepSpeed, Megatron and apex apply it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

# A scale is a power of two, so that it changes no digit. So are many batch sizes, by which a mean may be multiplied.
_SMALLEST, _SMALLEST_IN_FP16 = 2**15, 2**7
_MOST_NODES = 100  # of the graph, from the loss back: enough to reach the model's last layer
_MOST_OPERATIONS = 4  # between the loss and `backward`, such as a cast and a division by the accumulation steps
_PASSED_THROUGH = ("MulBackward", "DivBackward", "ToCopyBackward", "CopyBackward", "CloneBackward", "ViewBackward")


class OwnScale:
    """The first backward pass decides whether there is one. A dynamic scale may then take any value."""

    def __init__(self) -> None:
        self._place: int | None = None  # among the constants that the loss was multiplied by
        self._has_looked = False

    def stand_down(self) -> None:
        """For a loop that has a GradScaler."""
        self._place, self._has_looked = None, True

    def factor_of(self, loss: Any) -> Any:
        """A tensor, or None. Ask before the backward pass, which frees it."""
        if not self._has_looked:
            self._has_looked = True
            # Reading a value would cut XLA's graph.
            factors = [] if loss.device.type == "xla" else list(_constant_factors(loss))
            self._place = next((at for at, factor in enumerate(factors) if _is_a_scale(float(factor), loss)), None)
        factors = [] if self._place is None else list(_constant_factors(loss))[self._place :]
        return factors[0].detach().clone() if factors else None


def _constant_factors(loss: Any) -> Iterator[Any]:
    node = loss.grad_fn
    for _ in range(_MOST_OPERATIONS):
        inputs = [each for each, _ in getattr(node, "next_functions", ())]
        if not type(node).__name__.startswith(_PASSED_THROUGH) or sum(each is not None for each in inputs) != 1:
            return
        if type(node).__name__ == "MulBackward0":
            factor = getattr(node, "_saved_other" if inputs[1] is None else "_saved_self", None)
            if factor is not None and factor.numel() == 1:
                yield getattr(factor, "_local_tensor", factor)
        node = next(each for each in inputs if each is not None)


def _is_a_scale(factor: float, loss: Any) -> bool:
    is_large = factor >= _SMALLEST or (factor >= _SMALLEST_IN_FP16 and _has_fp16(loss))
    return is_large and math.frexp(factor)[0] == 0.5


def _has_fp16(loss: Any) -> bool:
    nodes = [loss.grad_fn]
    for node in itertools.islice(nodes, _MOST_NODES):
        tensors = [*getattr(node, "_input_metadata", ()), getattr(node, "variable", None)]
        if any(str(getattr(each, "dtype", "")) == "torch.float16" for each in tensors):
            return True
        nodes += [each for each, _ in node.next_functions if each is not None]
    return False
