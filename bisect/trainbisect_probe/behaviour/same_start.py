"""Gives the second run the first run's weights and inputs, where seeding was not enough."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Mapping
from typing import Any

import torch

from trainbisect_probe.behaviour.tensors import local_part, tensors_in


def seed() -> None:
    torch.manual_seed(0)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(0)


def named_inputs(module: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    try:
        parameters = inspect.signature(module.forward).parameters.values()
        names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    except (TypeError, ValueError):
        names = []
    positional = {names[at] if at < len(names) else f"argument {at + 1}": value for at, value in enumerate(args)}
    return dict(tensors_in({**positional, **kwargs}))


def save_or_restore(tensors: Mapping[str, Any], file: str, leads: bool) -> dict[str, list[str]]:
    """Save these, or overwrite them with what was saved. Returns the names that differed, and those that still do."""
    replaced: list[str] = []
    unmatched: list[str] = []
    tensors = {name: local_part(tensor) for name, tensor in tensors.items()}
    if leads:
        torch.save({name: tensor.cpu() for name, tensor in tensors.items()}, file)
    elif os.path.exists(file):
        saved = torch.load(file)
        unmatched += sorted(saved.keys() - tensors.keys())
        for name, tensor in tensors.items():
            if name not in saved or saved[name].shape != tensor.shape:
                unmatched.append(name)
            elif not _equal(saved[name], tensor):
                (replaced if _overwrite(tensor, saved[name]) else unmatched).append(name)
    return {"replaced": replaced, "unmatched": unmatched}


def _equal(saved: Any, own: Any) -> bool:
    """A change of dtype alone is reported as that, so rounding to the narrower one makes no difference here."""
    narrower = min(saved, own, key=lambda tensor: tensor.element_size()).dtype
    own = (own.cpu() if own.device.type == "xla" else own).to(narrower)
    saved = saved.to(own.device, narrower)
    return torch.equal(saved, own) or bool(((saved == own) | ((saved != saved) & (own != own))).all())


def _overwrite(tensor: Any, saved: Any) -> bool:
    try:
        tensor.data.copy_(saved)
    except RuntimeError:  # such as an expanded tensor, whose elements share memory
        return False
    return True
