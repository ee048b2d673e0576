"""Divides a machine's GPUs and cores among runs that go on at the same time."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


@dataclass(frozen=True)
class DeviceShare:
    threads: int
    cores: tuple[int, ...] = ()  # empty where a run cannot be held to certain cores
    gpu: str | None = None  # as CUDA_VISIBLE_DEVICES names it

    @property
    def label(self) -> str:
        if self.gpu is not None:
            return f"GPU {self.gpu}"
        return f"cores {','.join(map(str, self.cores))}" if self.cores else "its cores"

    @property
    def variables(self) -> dict[str, str]:
        """The variables that hold a run to this share. Where the user has set fewer threads, that stays."""
        given = {name: os.environ.get(name) or os.environ.get(_THREAD_COUNTS[0], "") for name in _THREAD_COUNTS}
        lower = {name: count for name, count in given.items() if count.isdecimal() and 0 < int(count) < self.threads}
        counts = dict.fromkeys(_THREAD_COUNTS, str(self.threads)) | lower
        return counts if self.gpu is None else counts | {"CUDA_VISIBLE_DEVICES": self.gpu}


def divide(cores: Sequence[int], gpus: Sequence[str], jobs: int, quota: int | None = None) -> list[DeviceShare]:
    """As many equal devices as there can be, up to `jobs`. Equal, since the thread count changes sums and timings."""
    usable = min(len(cores), quota or len(cores))
    count = min(jobs, len(gpus) or usable)
    size = max(1, usable // count)
    # Under a quota, every container on the host would choose the same first cores.
    shares = [tuple(cores[index * size % usable :][:size]) * (usable == len(cores)) for index in range(count)]
    return [DeviceShare(size, share, gpus[index] if gpus else None) for index, share in enumerate(shares)]


def visible_cores() -> list[int]:
    """Ordered so that the threads of one physical core are adjacent, and two shares do not split it."""
    if not hasattr(os, "sched_getaffinity"):
        return list(range(os.cpu_count() or 1))
    return sorted(os.sched_getaffinity(0), key=lambda core: (_first_sibling(core), core))


@contextmanager
def held_to(cores: Sequence[int]) -> Iterator[None]:
    """Processes that this thread starts meanwhile run only on these cores, from their first instruction."""
    if not cores or not hasattr(os, "sched_setaffinity"):
        yield
        return
    usual = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, usual)


def _first_sibling(core: int) -> int:
    with suppress(OSError, ValueError):
        siblings = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list").read_text()
        return int(re.split(r"[,-]", siblings)[0])
    return core
