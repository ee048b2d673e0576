"""Of a launcher's processes, `explain` watches one."""

import os

_RANKS = ("RANK", "LOCAL_RANK", "PJRT_LOCAL_PROCESS_RANK")


def is_first_rank() -> bool:
    return all(os.environ.get(name, "0") in ("0", "-1") for name in _RANKS)
