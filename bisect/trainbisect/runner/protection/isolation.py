"""The tool's side of a run's view of the file system: which protection a machine has, and which writes are real."""

import itertools
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from trainbisect.base.errors import SetupError
from trainbisect.runner import process
from trainbisect.runner.protection.download_caches import shared_caches
from trainbisect.runner.protection.scratch import process_folders, scratch_folder
from trainbisect_probe.isolation import landlock
from trainbisect_probe.isolation.view import LANDLOCK, MOUNTS, PYTHON, View, is_within

ALLOW_WRITE = "TRAINBISECT_ALLOW_WRITE"
PROTECTIONS = {
    MOUNTS: "copy-on-write mounts: whatever a run writes or deletes is gone when it ends",
    LANDLOCK: "Landlock: writes are redirected to the run's own copy where possible, and refused otherwise",
    PYTHON: "for Python only: shells and compiled code are unprotected, and can change or delete your files",
}
_MOST_ENTRIES_SEEN = 200  # of the working folder
_SECONDS_FOR_A_TRIAL = 60


@cache
def protection(cache_root: Path, folder: Path) -> str:
    """The strongest that works for runs that start in this folder."""
    has_landlock = landlock.version() > 0
    if has_landlock and not _suits_mounts(folder):
        return LANDLOCK
    return MOUNTS if _mounts_work(cache_root, folder) else LANDLOCK if has_landlock else PYTHON


def view_for(cache_root: Path, folder: Path, scratch: Path, writable: Iterable[Path], named: Sequence[Path]) -> View:
    """`writable` is what the user allows, and any further folder of the tool's."""
    links = (Path(entry.path) for entry in _first_entries(folder) if entry.is_symlink())
    places = {path if os.path.exists(path) else path.parent for path in (*named, *links)}
    own = process_folders(cache_root)
    kept = [cache_root / "bytecode", cache_root / "compiled", *shared_caches()]
    for path in kept:
        with suppress(OSError):
            path.mkdir(parents=True, exist_ok=True)
    in_memory = (Path(entry.path) for entry in _first_entries(Path("/dev/shm")) if entry.is_dir(follow_symlinks=False))
    return View(
        protection=protection(cache_root, folder),
        copy=str((scratch / "copy").resolve()),
        folder=str(folder.resolve()),
        shared=_existing([own.small, own.large, *kept, *writable]),
        named=_existing(places),
        in_memory=_existing(path for path in in_memory if os.access(path, os.W_OK)),
        hidden=[],
    )


def allowed_by_variable() -> list[Path]:
    names = filter(None, map(str.strip, os.environ.get(ALLOW_WRITE, "").split(",")))
    return [Path(os.path.abspath(os.path.expanduser(name))) for name in names]


def keep_new(view: View, allowed: Iterable[Path]) -> None:
    """What did not exist could not be shared with the run, so it is taken from the run's copy afterwards."""
    for path in map(os.path.realpath, allowed):
        if os.path.exists(view.copy + path) and not os.path.lexists(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if view.protection != MOUNTS and os.path.isdir(view.copy + path):  # its links lead into the mirror
                shutil.copytree(view.copy + path, path, ignore_dangling_symlinks=True)
            else:
                shutil.move(view.copy + path, path)


def _suits_mounts(folder: Path) -> bool:
    """An overlay cannot cover a mount, and an ordinary user's cannot copy a file of another owner or group."""
    points = (each.mountpoint for each in psutil.disk_partitions(all=True))
    if any(point != str(folder) and is_within(point, [str(folder)]) for point in points):
        return False
    writable = (path for path in (folder, *_first_entries(folder)) if os.access(path, os.W_OK))
    owners = {(status.st_uid, status.st_gid) for status in map(os.stat, writable)}
    return os.geteuid() == 0 or owners <= {(os.geteuid(), os.getegid())}


def _mounts_work(cache_root: Path, folder: Path) -> bool:
    if not os.path.exists("/proc/self/ns/mnt"):
        return False
    with scratch_folder(cache_root) as scratch, suppress(SetupError):
        copy, start = str((scratch / "copy").resolve()), str(folder.resolve())
        view = View(protection=MOUNTS, copy=copy, folder=start, shared=[], named=[], in_memory=[], hidden=[])
        # Where no overlay can be made, as with a cache on NFS, everything would be read only.
        argv = ("/bin/sh", "-c", 'test -w "$0"', str(folder if os.access(folder, os.W_OK) else cache_root))
        return process.run(process.ProcessSpec(argv, {}, view, scratch / "output", _SECONDS_FOR_A_TRIAL)).code == 0
    return False


def _first_entries(folder: Path) -> Sequence[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(itertools.islice(entries, _MOST_ENTRIES_SEEN))
    return []


def _existing(paths: Iterable[Path]) -> list[str]:
    return sorted({os.path.realpath(path) for path in paths if os.path.exists(path)})
