"""A view made of copy-on-write mounts, which binds every program alike. It needs Linux 5.13, and no privilege.

The run gets a new root, in a mount namespace of its own. Without privileges, an overlay cannot cover a folder that has
mounts below it. Such a folder is rebuilt instead, and each folder in it is covered in turn.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import stat
import struct

from trainbisect_probe.isolation.kernel import call
from trainbisect_probe.isolation.view import KERNEL_FOLDERS, View, is_within, lineage

# From linux/sched.h, linux/mount.h, linux/fcntl.h and linux/capability.h.
_NEW_MOUNTS, _NEW_USERS, _OWN_ROOT = 0x20000, 0x10000000, 0x200
_BIND, _RECURSIVE, _UNBINDABLE, _SLAVE = 0x1000, 0x4000, 1 << 17, 1 << 19
_AT_CWD, _AT_RECURSIVE, _READ_ONLY = -100, 0x8000, 1
_CAPABILITY_VERSION = 0x20080522
_ESCAPES = {ord(each): f"\\{each}" for each in "\\,:"}
# No script has reason to write to these, and each overlay costs a run two milliseconds.
_OF_THE_SYSTEM = ("/boot", "/etc", "/lost+found", "/run", "/snap")
# To rebuild a folder takes a mount for each entry. A larger one is made read only, unless it leads to the run's files.
_MOST_ENTRIES, _MOST_ENTRIES_ON_THE_WAY = 32, 400


def leave_host() -> int:
    """Move to a mount namespace that this process may change. Returns a handle of it."""
    user, group = os.geteuid(), os.getegid()
    # In a user namespace, root would lose its access to other users' files.
    call("unshare", _NEW_MOUNTS if user == 0 else _NEW_MOUNTS | _NEW_USERS)
    if user != 0:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    call("mount", None, "/", None, _RECURSIVE | _SLAVE, None)  # so that none of our mounts reaches the host
    return os.open("/proc/self/ns/mnt", os.O_RDONLY)


def drop_privileges() -> None:
    """Those of the user namespace, as starting a program would."""
    if os.geteuid() != 0:
        call("capset", struct.pack("=Ii", _CAPABILITY_VERSION, 0), bytes(24))


def enter(view: View, host: int) -> None:
    """`host` is what `leave_host` gave, to this process or to one that it was forked from."""
    call("unshare", _OWN_ROOT)  # threads that a library has started stay in the view that they have
    call("setns", host, _NEW_MOUNTS)
    call("unshare", _NEW_MOUNTS)
    os.chroot(_NewRoot(view).build())
    os.chdir(view.folder)


class _NewRoot:
    def __init__(self, view: View) -> None:
        self._view = view
        self._root, self._work = f"{view.copy}.root", f"{view.copy}.work"
        self._numbers = itertools.count()
        self._above_mounts = {folder for point in _mount_points() for folder in lineage(point)[:-1]}
        places = (view.folder, os.path.realpath(os.path.expanduser("~")), "/tmp", *view.named)
        self._on_the_way = {folder for place in places for folder in lineage(place)}

    def build(self) -> str:
        view = self._view
        os.mkdir(self._root)
        call("mount", view.copy, self._root, None, _BIND, None)
        call("mount", None, self._root, None, _UNBINDABLE, None)  # or sharing the cache would repeat the whole root
        # An overlay cannot copy a folder of another user's, as it must to write anywhere below it.
        for folder in sorted(filter(os.path.isdir, self._on_the_way)):
            self._make_folder(folder)
        for path in view.hidden:
            self._hide(path)
        self._rebuild("/", os.listdir("/"))
        for folder in view.in_memory:
            self._cover(folder)
        for path in sorted(filter(os.path.exists, view.shared)):
            self._bind(path)
        for path in _sockets():
            with contextlib.suppress(OSError):  # it may have gone since
                self._bind(path)
        return self._root

    def _rebuild(self, folder: str, names: list[str]) -> None:
        for path in (os.path.join(folder, name) for name in names):
            if path in self._view.hidden:
                continue
            if os.path.islink(path):
                os.symlink(os.readlink(path), self._view.copy + path)
            elif os.path.isdir(path):
                self._make_folder(path)
                attach = self._bind if path in KERNEL_FOLDERS else self._cover
                attach(path)
            elif os.path.exists(path):
                os.close(os.open(self._view.copy + path, os.O_CREAT, 0o600))
                self._bind_read_only(path)

    def _cover(self, folder: str) -> None:
        with contextlib.suppress(FileExistsError):
            os.makedirs(self._view.copy + folder)
        if folder in _OF_THE_SYSTEM and folder not in self._on_the_way:
            self._bind_read_only(folder)
            return
        names = _listed(folder) if folder in self._above_mounts else None
        if names is not None and len(names) <= (
            _MOST_ENTRIES_ON_THE_WAY if folder in self._on_the_way else _MOST_ENTRIES
        ):
            self._rebuild(folder, names)
        elif folder in self._above_mounts or not self._overlay(folder):
            self._bind_read_only(folder)

    def _overlay(self, folder: str) -> bool:
        work = f"{self._work}/{next(self._numbers)}"
        os.makedirs(work)
        layers = {"lowerdir": folder, "upperdir": self._view.copy + folder, "workdir": work}
        options = [f"{name}={path.translate(_ESCAPES)}" for name, path in layers.items()]
        # Without "volatile", the end of each run would wait until the whole disk is synchronised.
        options += ["volatile", "index=off", "redirect_dir=on" if os.geteuid() == 0 else "userxattr"]
        try:
            call("mount", "overlay", self._root + folder, "overlay", 0, ",".join(options))
        except OSError:
            return False
        return True

    def _bind(self, path: str) -> None:
        call("mount", path, self._root + path, None, _BIND | _RECURSIVE, None)

    def _bind_read_only(self, path: str) -> None:
        self._bind(path)
        attributes = struct.pack("=4Q", _READ_ONLY, 0, 0, 0)
        call("mount_setattr", _AT_CWD, self._root + path, _AT_RECURSIVE, attributes, len(attributes))

    def _make_folder(self, folder: str) -> None:
        if not (is_within(folder, self._view.hidden) or os.path.isdir(self._view.copy + folder)):
            os.mkdir(self._view.copy + folder)
            os.chmod(self._view.copy + folder, stat.S_IMODE(os.stat(folder).st_mode) | stat.S_IRWXU)

    def _hide(self, path: str) -> None:
        *folders, _ = lineage(path)
        for folder in folders:
            self._make_folder(folder)
        if folders[-1] not in self._above_mounts:
            os.mknod(self._view.copy + path, stat.S_IFCHR, 0)  # an overlay's mark for a deleted file or folder


def _mount_points() -> list[str]:
    with open("/proc/self/mountinfo", "rb") as file:
        escaped = [line.split()[4] for line in file]
    return [os.fsdecode(each.decode("unicode_escape").encode("latin-1")) for each in escaped]


def _sockets() -> set[str]:
    """A server, such as a database or NVIDIA's MPS, cannot be reached through an overlay of its socket."""
    with open("/proc/net/unix", errors="surrogateescape") as file:
        paths = {line.rstrip("\n").split(None, 7)[-1] for line in file}
    return {os.path.realpath(path) for path in paths if path.startswith("/") and os.access(path, os.W_OK)}


def _listed(folder: str) -> list[str] | None:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return [entry.name for entry in itertools.islice(entries, _MOST_ENTRIES_ON_THE_WAY + 1)]
    return None
