"""A view made of symbolic links, for machines that forbid mounts.

The mirror repeats the file system under one folder. Each entry there is the run's own, or a *placeholder*: a link to
the original. To read, a path is just looked up in the mirror. To write, the folders on the way are *expanded*, which
replaces a placeholder with a real folder of placeholders, and the file is copied. To delete or rename is to do so to a
link. All of the state is on disk, so the processes of a run share it.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import itertools
import os
import posix  # the same functions as in `os`, where redirect.py replaces them
import stat
import sys
from collections import deque
from collections.abc import Iterator
from io import FileIO

from trainbisect_probe.isolation import laying
from trainbisect_probe.isolation.view import KERNEL_FOLDERS, View, is_within, lineage

_PLACEHOLDER = "/./."  # begins the target of a placeholder, and of no link that anybody else would make
_MOST_LINKS = 40  # as in Linux
# A link takes about 40 µs to make and to remove. These keep a run's start short, whatever its folders hold.
_MOST_ENTRIES_ABOVE, _MOST_ENTRIES_BELOW, _MOST_ENTRIES_IN_A_FOLDER = 20_000, 600, 200
_MOST_BYTES_COPIED_AHEAD = 2**25
_LOGS, _MOST_LOGS = (".log", ".out", ".err"), 100
_AT_CWD, _RENAME_EXCHANGE = -100, 2


class LinkMirror:
    def __init__(self, view: View) -> None:
        self.root = view.copy
        self._view = view
        self._shared, self._kernel, self._in_memory = (
            tuple(f"{path}/" for path in paths) for paths in (view.shared, KERNEL_FOLDERS, view.in_memory)
        )
        # On shared machines, /home or /scratch may be passed through and not listed.
        above = {folder for path in (view.folder, *view.named) for folder in lineage(path)}
        self._unlisted = sorted(f"{each}/" for each in above if not posix.access(each, os.R_OK))

    def create(self) -> None:
        """Shells and compiled code are not redirected. They write to the mirror since they start in it."""
        view = self._view
        self._fill(self.root, "")
        for path in view.hidden:
            self._expand_above(path)
            posix.unlink(self.root + path)
        laying.lay(view, self._expand_above)
        listed = (folder for folder in lineage(view.folder) if f"{folder}/" not in self._unlisted)
        entries = sum(_count(folder, _MOST_ENTRIES_ABOVE) for folder in listed)
        if entries < _MOST_ENTRIES_ABOVE and not self.is_shared(view.folder):
            self.expand(start := self.for_writing(view.folder))
            self._expand_below(start)
            nearby = (
                path for path in view.named if is_within(path, [view.folder]) and not is_within(path, view.hidden)
            )
            self._copy_ahead([self.for_writing(path, follow=False) for path in nearby if os.path.isfile(path)])
        posix.chdir(self.for_reading(view.folder))

    def original(self, path: str) -> str:
        """The user's name for a path that may be in the mirror."""
        return (path[len(self.root) :] or "/") if f"{path}/".startswith(f"{self.root}/") else path

    def is_shared(self, path: str) -> bool:
        """Whether writes to this absolute path are real."""
        path = f"{self.original(path)}/"
        return path.startswith(self._shared) or (path.startswith(self._kernel) and not path.startswith(self._in_memory))

    def for_reading(self, path: str) -> str:
        """`path` is absolute, here and below."""
        for folder in self._unlisted:
            self._learn_entry(folder, self.original(path))
        return self.original(path) if self.is_shared(path) else self.root + self.original(path)

    def for_writing(self, path: str, follow: bool = True) -> str:
        """Where to change it. The result may be a placeholder, which `copy` makes the run's own."""
        path = self._resolved(path, follow)
        self._expand_above(path)
        return self.for_reading(path)

    def leads_to_original(self, place: str) -> bool:
        return any(map(is_placeholder, lineage(place)[len(lineage(self.root)) :]))

    def copy(self, place: str, content: bool = True) -> None:
        """Make a placeholder the run's own. Anything else is left as it is."""
        if not is_placeholder(place):
            return
        status = posix.stat(place)
        if stat.S_ISDIR(status.st_mode):
            self.expand(place)
        elif stat.S_ISREG(status.st_mode):
            with self._replacing(place) as draft:
                if draft:
                    _copy_file(place, draft, status, content)

    def expand(self, place: str) -> None:
        with self._replacing(place) as draft:
            if draft and stat.S_ISDIR((status := posix.stat(place)).st_mode):
                posix.mkdir(draft)
                self._fill(draft, posix.readlink(place)[len(_PLACEHOLDER) :])
                posix.chmod(draft, stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
                posix.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))

    def expand_if_small(self, place: str) -> int:
        """Returns how many entries that made."""
        count = _count(place, _MOST_ENTRIES_IN_A_FOLDER) if is_placeholder(place) else _MOST_ENTRIES_IN_A_FOLDER
        if count >= _MOST_ENTRIES_IN_A_FOLDER or self.is_shared(place):
            return 0
        self.expand(place)
        return count

    def prepare_for_output(self, folder: str) -> None:
        """Compiled code cannot write through a placeholder, so the small files that it may replace are copied."""
        self.expand_if_small(folder)
        if not is_placeholder(folder) and _count(folder, _MOST_ENTRIES_IN_A_FOLDER) < _MOST_ENTRIES_IN_A_FOLDER:
            self._copy_ahead([f"{folder}/{name}" for name in posix.listdir(folder)])

    def _copy_ahead(self, places: list[str]) -> None:
        files = [each for each in places if is_placeholder(each) and not self.is_shared(each)]
        sizes = sorted((posix.stat(each).st_size, each) for each in files if os.path.isfile(each))
        for total, (_, place) in zip(itertools.accumulate(size for size, _ in sizes), sizes):
            if total <= _MOST_BYTES_COPIED_AHEAD:
                with contextlib.suppress(PermissionError):
                    self.copy(place)

    def _expand_below(self, top: str) -> None:
        pending, left = deque([top]), _MOST_ENTRIES_BELOW
        logs: list[str] = []
        while pending and left > 0:
            folder = pending.popleft()
            left -= self.expand_if_small(folder)
            if _target(folder) is None:
                inside = (f"{folder}/{name}" for name in sorted(posix.listdir(folder)) if not name.startswith("."))
                places = list(inside)
                pending += filter(os.path.isdir, places)
                logs += (place for place in places if place.endswith(_LOGS))
        self._copy_ahead(logs[:_MOST_LOGS])  # a shell may write to one by a name that it works out as it goes

    def _resolved(self, path: str, follow: bool) -> str:
        """Without the symbolic links that the run sees on the way. `follow` is for one at the end."""
        names, here, links = deque(self.original(path).rstrip("/").split("/")), "", 0
        while names and here != "/proc":  # whose links name open files, and not paths
            name = names.popleft()
            if name in ("", ".", ".."):
                here = here.rpartition("/")[0] if name == ".." else here
                continue
            target = _target(self.for_reading(f"{here}/{name}")) if names or follow else None
            if target is None or target.startswith(_PLACEHOLDER):
                here += f"/{name}"
                continue
            if (links := links + 1) > _MOST_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
            if not self.is_shared(target if target.startswith("/") else f"{here}/{target}"):
                self._expand_above(f"{here}/{name}")  # so that reading by this link finds what is written
            names.extendleft(reversed(self.original(target).split("/")))
            here = "" if target.startswith("/") else here
        return "/".join([here, *names]) or "/"

    def _expand_above(self, path: str) -> None:
        if not self.is_shared(path):
            for folder in lineage(path)[1:-1]:
                if is_placeholder(place := self.for_reading(folder)):
                    self.expand(place)

    def _learn_entry(self, folder: str, path: str) -> None:
        """A folder that cannot be listed gets each placeholder when that is first asked for."""
        entry = folder + path[len(folder) :].partition("/")[0]
        if path.startswith(folder) and _target(self.root + folder[:-1]) is None and posix.access(entry, os.F_OK):
            with contextlib.suppress(OSError):  # as when it is there already
                posix.symlink(_PLACEHOLDER + entry, self.root + entry)

    def _fill(self, folder: str, original: str) -> None:
        if f"{original}/" in self._unlisted:
            return
        with posix.scandir(original or "/") as entries:
            for entry in entries:
                path = f"{original}/{entry.name}"
                target = _target(path) if entry.is_symlink() else None
                posix.symlink(self.link_target(target) if target else _PLACEHOLDER + path, f"{folder}/{entry.name}")

    def link_target(self, target: str) -> str:
        """A link of the user's must lead to the run's version of its target."""
        return self.for_reading(target) if target.startswith("/") else target

    @contextlib.contextmanager
    def _replacing(self, place: str) -> Iterator[str | None]:
        """Gives a path at which to make what replaces a placeholder, or None if another process has done so."""
        lock = posix.open(f"{self.root}.lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            draft = f"{self.root}.{os.urandom(6).hex()}"
            yield draft if is_placeholder(place) else None
            if os.path.lexists(draft):
                _swap(draft, place)
        finally:
            posix.close(lock)


def is_placeholder(place: str) -> bool:
    return (_target(place) or "").startswith(_PLACEHOLDER)


def _target(link: str) -> str | None:
    try:
        return os.fsdecode(posix.readlink(link))
    except (OSError, TypeError, ValueError):  # a caller may have been given a descriptor for a path
        return None


def _count(folder: str, most: int) -> int:
    """Its entries, up to `most`. That is also the answer where it cannot be listed."""
    with contextlib.suppress(OSError), posix.scandir(folder) as entries:
        return sum(1 for _ in itertools.islice(entries, most))
    return most


def _copy_file(source: str, draft: str, status: os.stat_result, content: bool) -> None:
    with FileIO(draft, "x") as copy:
        if content:
            with FileIO(source) as original:
                while piece := original.read(2**20):
                    copy.write(piece)
    posix.chmod(draft, stat.S_IMODE(status.st_mode))
    posix.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))


def _swap(draft: str, place: str) -> None:
    """In one step where possible, since another rank may be reading through the placeholder."""
    if not stat.S_ISDIR(posix.lstat(draft).st_mode):
        posix.replace(draft, place)
        return
    with contextlib.suppress(ImportError, AttributeError, OSError):
        if sys.platform == "linux":
            from trainbisect_probe.isolation.kernel import call

            call("renameat2", _AT_CWD, draft, _AT_CWD, place, _RENAME_EXCHANGE)
            return
    posix.unlink(place)
    posix.rename(draft, place)
