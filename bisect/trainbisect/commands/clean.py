"""`clean`, and the cache's size limit. What was used longest ago is dropped first."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.config.folders import alone_in, cache_folder
from trainbisect.environments.uv import DOWNLOADS, Uv, UvRefused
from trainbisect.store.cache import Entry, drop, entries, kinds, size_of, sizes

_DEFAULT_LIMIT = "40G"  # about seven builds of torch
# Only these grow by much, so the cache is weighed, which takes a second, only after one of them has a new entry.
_LARGE = ("environments", "overlays", "builds", "trees", "repositories", "downloads", "mixes", "compiled")


def cache_limit() -> int:
    return parse_size(os.environ.get("TRAINBISECT_CACHE_LIMIT") or _DEFAULT_LIMIT)


def parse_size(text: str) -> int:
    size = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])i?)?B?", text.strip(), re.IGNORECASE)
    if size is None:
        raise SetupError(f"{text!r} is not a size for the cache", next_step="a number with a unit, such as 20G or 500M")
    return int(float(size[1]) * 1024 ** " KMGT".index((size[2] or " ").upper()))


@contextmanager
def cache_kept_small(most: int) -> Iterator[None]:
    """Shrinks the cache afterwards. What the command used is kept, and so is everything while another one runs."""
    started = time.time()
    yield
    with suppress(OSError, SetupError):  # the verdict is out, and its exit status must stand
        folder = cache_folder()
        weighed = folder / "weighed"
        since = weighed.stat().st_mtime if weighed.exists() else 0.0
        if any(kind.name in _LARGE and kind.stat().st_mtime >= since for kind in kinds(folder)):
            with alone_in(folder) as alone:
                if alone:
                    _shrink(folder, most, unused_since=started)
                    weighed.touch()


def clean(most: int) -> None:
    folder = cache_folder()
    with alone_in(folder) as alone:
        if not alone:
            raise SetupError("another trainbisect command is using the cache", next_step="again, when that has ended")
        _shrink(folder, most, unused_since=float("inf"))


def _shrink(folder: Path, most: int, unused_since: float) -> None:
    total = sum(sizes(folder).values())
    found = [entry for kind in kinds(folder) if kind.name != DOWNLOADS for entry in entries(kind)]
    for entry in sorted(found, key=lambda entry: entry.used):
        if total <= most or entry.used >= unused_since:
            break
        packages = _packages([entry])
        total -= size_of(entry)
        drop(entry)
        # The files of an environment are links to uv's downloads, and are freed only with those.
        if unneeded := packages and packages - _packages(entries(folder / entry.kind)):
            _forget_downloads(folder, {package.partition("-")[0] for package in unneeded})
        # Weighing a full cache is slow, and there may be hundreds of entries. So only once it may fit.
        if most and (unneeded or total <= most):
            total = sum(sizes(folder).values())
    if unused_since == float("inf") and sum(sizes(folder).values()) > most:
        _forget_downloads(folder, ())


def _packages(environments: Iterable[Entry]) -> set[str]:
    folders = (path for entry in environments if entry.kind == "environments" for path in entry.paths)
    return {info.stem for path in folders for info in path.glob("lib/*/site-packages/*.dist-info")}


def _forget_downloads(folder: Path, packages: Iterable[str]) -> None:
    """Remove these packages from uv's cache, or all if none is named. A cache that the user chose is left alone."""
    if (folder / DOWNLOADS).is_dir() and not (folder / DOWNLOADS).is_symlink():
        with suppress(UvRefused):
            Uv(folder).run("cache", "clean", "--cache-dir", folder / DOWNLOADS, *packages)
