"""Keeps renames working. A view has borders where the real file system has none, and a rename cannot cross them."""

from __future__ import annotations

import errno
import os
from typing import Any

from trainbisect_probe.isolation.replacing import replace_function


def install() -> None:
    for name in ("rename", "replace"):
        replace_function(os, name, _rename)


def _rename(rename: Any, src: Any, dst: Any, **options: Any) -> None:
    try:
        rename(src, dst, **options)
    except OSError as error:
        # A file that --allow-write names is a mount, which can be written to and not replaced.
        is_mount = error.errno == errno.EBUSY and os.path.isfile(src)
        if any(options.values()) or not (error.errno == errno.EXDEV or is_mount):
            raise
        _move(rename, os.fsdecode(src), os.fsdecode(dst))


def _move(rename: Any, old: str, new: str) -> None:
    import shutil

    is_folder = os.path.isdir(old) and not os.path.islink(old)
    draft = os.path.join(os.path.dirname(new.rstrip("/")), f".moving-{os.urandom(6).hex()}")
    remove = shutil.rmtree if is_folder else os.unlink
    if is_folder:
        shutil.copytree(old, draft, symlinks=True)
    else:
        shutil.copy2(old, draft, follow_symlinks=False)
    try:
        rename(draft, new)
    except OSError as error:
        remove(draft)
        if is_folder or error.errno not in (errno.EBUSY, errno.EXDEV):
            raise
        shutil.copyfile(old, new)
    remove(old)
