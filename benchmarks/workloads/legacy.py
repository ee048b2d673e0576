"""Lets an old revision run beside the newer libraries that half precision on a CPU needs."""

from __future__ import annotations

import numpy as np
from torch.optim import lr_scheduler


def restore_removed_names() -> None:
    """Only names that compute nothing. Call it before transformers is imported."""
    # They were these very builtins, until NumPy 1.24 removed them.
    for builtin in (int, float, bool, object):
        vars(np).setdefault(builtin.__name__, builtin)
    # The text of a warning, which transformers imported in late 2020.
    vars(lr_scheduler).setdefault("SAVE_STATE_WARNING", "")
