"""The CPU time that a container or a job is allowed, which its list of cores does not show."""

import math
from contextlib import suppress
from pathlib import Path


def core_quota(root: Path = Path("/")) -> int | None:
    """In whole cores. The limit of any enclosing cgroup holds too."""
    try:
        groups = [line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().splitlines()]
    except OSError:
        return None
    quotas = []
    for _, controllers, path in groups:
        if not controllers or "cpu" in controllers.split(","):
            inner = Path(path.lstrip("/"))
            quotas += [_quota(root / "sys/fs/cgroup" / controllers / each) for each in (inner, *inner.parents)]
    least = min(quotas, default=math.inf)
    return max(1, int(least)) if least < math.inf else None


def _quota(folder: Path) -> float:
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # versions 2 and 1
        with suppress(OSError, ValueError):
            allowed, period = map(int, " ".join((folder / name).read_text() for name in files).split())
            return allowed / period if allowed > 0 else math.inf
    return math.inf
