"""Runs a command as on another kind of machine: machine.py PROTECTION USER HOME COMMAND...

Like Docker, it has the kernel forbid system calls, so the tool finds out what works as it would there.
"""

import ctypes
import errno
import os
import platform
import stat
import struct
import sys
from pathlib import Path

ORDINARY = 54321  # a user and a group that own nothing
_MOUNTING = {"x86_64": (165, 272), "aarch64": (40, 97)}  # mount and unshare
_LANDLOCK = (444, 445, 446)
_LIBC = ctypes.CDLL(None, use_errno=True)


def _checked(result):
    assert result == 0, os.strerror(ctypes.get_errno())


def forbid(calls):
    load_number, jump_if_equal, answer, allow, fail = 0x20, 0x15, 0x06, 0x7FFF0000, 0x50000 | errno.EPERM
    tests = [line for call in calls for line in ((jump_if_equal, 0, 1, call), (answer, 0, 0, fail))]
    lines = [(load_number, 0, 0, 0), *tests, (answer, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in lines))
    no_new_privileges, seccomp, with_filter = 38, 22, 2
    _checked(_LIBC.prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _checked(_LIBC.prctl(seccomp, ctypes.c_ulong(with_filter), struct.pack("HP", len(lines), ctypes.addressof(code))))


def become_ordinary(home):
    """Python or the test's folder may lie in a folder of root's, so a private mount shows just that part of it."""
    new_mounts, bind, private = 0x20000, 0x5000, 0x44000
    _checked(_LIBC.unshare(new_mounts))
    _checked(_LIBC.mount(None, b"/", None, private, None))
    needed = {
        path: os.open(path, os.O_PATH) for path in (home, Path(sys.base_prefix).resolve(), Path(__file__).parents[3])
    }
    for path, handle in needed.items():
        closed = [each for each in path.parents if each.exists() and not each.stat().st_mode & stat.S_IXOTH]
        if closed:
            _checked(_LIBC.mount(b"tmpfs", bytes(closed[-1]), b"tmpfs", 0, b"mode=755"))
        if not path.exists():
            path.mkdir(parents=True)
            _checked(_LIBC.mount(b"/proc/self/fd/%d" % handle, bytes(path), None, bind, None))
    os.setgroups([])
    os.setgid(ORDINARY)
    os.setuid(ORDINARY)


if __name__ == "__main__":
    protection, user, home, *command = sys.argv[1:]
    start = os.getcwd()
    if user == "ordinary" and os.geteuid() == 0:
        become_ordinary(Path(home))
    os.chdir(start)
    if protection != "mounts":
        forbid([*_MOUNTING[platform.machine()], *(_LANDLOCK if protection == "python" else ())])
    os.execv(command[0], command)
