"""Has the kernel refuse writes outside some folders. Landlock needs no privilege, and Docker allows it."""

from __future__ import annotations

import contextlib
import os
import struct
import sys
from collections.abc import Iterable

from trainbisect_probe.isolation.kernel import call

# From linux/landlock.h.
_WRITE_FILE, _REFER, _TRUNCATE = 1 << 1, 1 << 13, 1 << 14
_REMOVE_AND_MAKE = sum(1 << bit for bit in range(4, 13))
_ASK_VERSION = _RULE_PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38


def version() -> int:
    """0 where there is no Landlock."""
    with contextlib.suppress(OSError):
        return call("landlock_create_ruleset", None, 0, _ASK_VERSION) if sys.platform == "linux" else 0
    return 0


def restrict(writable: Iterable[str]) -> None:
    """It holds for this process and all that it starts, and cannot be undone."""
    known = version()
    on_files = _WRITE_FILE | (_TRUNCATE if known >= 3 else 0)
    on_folders = on_files | _REMOVE_AND_MAKE | (_REFER if known >= 2 else 0)
    rules = call("landlock_create_ruleset", struct.pack("=Q", on_folders), 8, 0)
    for path in filter(os.path.exists, writable):
        place = os.open(path, os.O_PATH)
        rule = struct.pack("=Qi", on_folders if os.path.isdir(path) else on_files, place)
        call("landlock_add_rule", rules, _RULE_PATH_BENEATH, rule, 0)
        os.close(place)
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("landlock_restrict_self", rules, 0)
    os.close(rules)
