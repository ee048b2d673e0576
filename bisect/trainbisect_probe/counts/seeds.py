"""Gives every counted run the same batches. With padding to the longest row, other rows would cost otherwise."""

from __future__ import annotations

import random
import sys
from typing import Any, Callable

import torch

from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.wrapping import wrap


def fix_draws() -> None:
    """Seeding once is not enough: one more draw, or another sampler, would change all that follows."""
    _reseed()
    once_imported("numpy.random", lambda defined: defined["seed"](0))
    wrap([torch], "randperm", _in_one_order)
    wrap([torch.utils.data.DataLoader], "__iter__", _reseeded)
    wrap([torch.optim.Optimizer], "__init__", _reseeded)


def _reseed() -> None:
    random.seed(0)
    torch.manual_seed(0)
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed(0)


def _reseeded(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    _reseed()
    return method(*args, **kwargs)


def _in_one_order(shuffle: Callable[..., Any], *args: Any, generator: Any = None, **kwargs: Any) -> Any:
    """The samplers of torch, accelerate and transformers all come to this, each with a generator of its own."""
    return shuffle(*args, generator=generator and torch.Generator(generator.device).manual_seed(0), **kwargs)
