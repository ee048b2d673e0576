"""Moves a cache that the first release kept directly in the user's folder into a subfolder, and nothing else."""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from trainbisect.base.errors import SetupError

# The names that that release gave, which never change. Its logs/ and projects/ stay: they are small, nothing needs
# them, and their names could be anyone's, as in train-20240131.log.
_MARKED = r"([0-9a-f]{16}|[0-9a-f]{20})(-\d+)?"  # a folder with a .lock or a .complete beside it
_MARKED_KINDS = (
    *("builds", "downloads", "environments", "links", "metadata", "mixes", "overlays", "repositories", "suites"),
    "trees",
)
_OTHER_NAMES = {
    "bytecode": r"[0-9a-f]{2}|by-path",
    "certificates": r"[0-9a-f]{20}\.pem",
    "compiled": r"[0-9a-f]{20}",
    **dict.fromkeys(("locks", "pages", "priors", "warm"), r"[0-9a-f]{20}\.(json|answer)"),
    "uv": r"(archive|builds|environments|files|flat-index|git|interpreter|sdists|simple|wheels)-v\d+",
}
# The programs of an environment, and the links of some versions of uv, hold absolute paths into these.
_LINKED_BACK = re.compile(r"(environments|mixes)/[0-9a-f]+|uv/archive-v\d+")


def move_earlier_cache(lock: Path, target: Path) -> None:
    """Move the entries that lie beside `lock`. It is removed last, so a move that is cut short is taken up again."""
    with lock.open("r+") as held:
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            cause = f"an earlier release of trainbisect is using the cache in {lock.parent}"
            raise SetupError(cause, next_step="again, when that has ended") from None
        for name in (*_MARKED_KINDS, *_OTHER_NAMES):
            _move_kind(lock.parent / name, target / name)
        lock.unlink()


def _move_kind(kind: Path, target: Path) -> None:
    entries = list(_entries(kind)) if kind.is_dir() and not _is_users_uv_cache(kind) else []
    if not entries:
        return
    if kind.is_symlink() or kind.is_mount():  # the user gave it a disk of its own, and `clean` follows no link
        if not os.path.lexists(target):
            target.symlink_to(kind.resolve())
        return
    target.mkdir(exist_ok=True)
    if (tag := kind / "CACHEDIR.TAG").is_file():  # uv refuses to clean a cache that lacks it
        shutil.copyfile(tag, target / tag.name)
    for entry in entries:
        moved = target / entry.name
        shutil.rmtree(moved, ignore_errors=True)
        shutil.move(entry, moved)  # it copies where it cannot rename, as from a lower layer of a Docker image
        if _LINKED_BACK.fullmatch(f"{kind.name}/{entry.name}"):
            entry.symlink_to(os.path.relpath(moved, kind))
    with suppress(OSError):  # only if it is empty
        kind.rmdir()


def _entries(kind: Path) -> Iterator[Path]:
    """In sorted order, so that a folder has moved before the mark that calls it complete."""
    for path in sorted(kind.iterdir()):
        if kind.name in _MARKED_KINDS:
            name = path.name.removesuffix(".complete").removesuffix(".lock")
            has_mark = any((kind / f"{name}{mark}").is_file() for mark in (".complete", ".lock"))
            is_ours = has_mark and re.fullmatch(_MARKED, name)
        else:
            is_ours = re.fullmatch(_OTHER_NAMES[kind.name], path.name)
        if is_ours and not path.is_symlink():
            yield path


def _is_users_uv_cache(kind: Path) -> bool:
    chosen = os.environ.get("UV_CACHE_DIR")
    return chosen is not None and Path(chosen).expanduser().resolve() == kind.resolve()
