"""Which of a launcher's processes this is."""

import os
import sys
from typing import Any

_RANKS = ("RANK", "LOCAL_RANK", "PJRT_LOCAL_PROCESS_RANK")


def is_first_rank() -> bool:
    return all(os.environ.get(name, "0") in ("0", "-1") for name in _RANKS)


def process_group() -> Any:
    """torch.distributed, while this process is one of its ranks."""
    group = sys.modules.get("torch.distributed")
    return group if group and group.is_available() and group.is_initialized() else None
