"""The CPU time and the memory that a container or a job is allowed, which the machine's own figures do not show."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil


def core_quota(root: Path = Path("/")) -> int | None:
    """In whole cores."""
    least = min(map(_quota, _cgroups("cpu", root)), default=math.inf)
    return max(1, int(least)) if least < math.inf else None


def free_memory(root: Path = Path("/")) -> float:
    """In bytes."""
    return min([float(psutil.virtual_memory().available), *map(_room, _cgroups("memory", root))])


def _cgroups(controller: str, root: Path) -> Iterator[Path]:
    """This process's own, and those that enclose it, whose limits hold too."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                inner = Path(path.lstrip("/"))
                yield from (root / "sys/fs/cgroup" / controllers / each for each in (inner, *inner.parents))


def _quota(folder: Path) -> float:
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # versions 2 and 1
        with suppress(OSError, ValueError):
            allowed, period = map(int, " ".join((folder / name).read_text() for name in files).split())
            return allowed / period if allowed > 0 else math.inf
    return math.inf


def _room(folder: Path) -> float:
    """Cached files do not count, since they make way."""
    for limit, used in (("memory.max", "anon"), ("memory.limit_in_bytes", "total_rss")):  # versions 2 and 1
        with suppress(OSError, ValueError, KeyError):
            figures = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            return int((folder / limit).read_text()) - int(figures[used])
    return math.inf
