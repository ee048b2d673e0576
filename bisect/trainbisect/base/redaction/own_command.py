"""Takes the secrets out of this process's command line, which `ps` shows to every user of the machine."""

import os
from contextlib import suppress
from pathlib import Path

from trainbisect.base.redaction import redact

_ARG_START = 45  # among the fields of /proc/self/stat that follow the program's name: see proc(5)


def hide_from_ps() -> None:
    """Python has its own copy of the arguments, which stays whole. Only Linux says where the original lies."""
    with suppress(OSError, ValueError, IndexError):
        shown = Path("/proc/self/cmdline").read_bytes()
        hidden = os.fsencode(redact(os.fsdecode(shown)))
        start, end = map(int, Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[_ARG_START:][:2])
        if hidden != shown and end - start == len(shown):
            with open("/proc/self/mem", "r+b", buffering=0) as memory:
                memory.seek(start)
                memory.write(hidden[: len(shown) - 1].ljust(len(shown), b"\0"))
