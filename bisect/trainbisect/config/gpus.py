"""This machine's NVIDIA GPUs, as nvidia-smi describes them. It is asked once, and never during a run."""

import os
import re
import subprocess
from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class Gpu:
    name: str
    driver_version: str | None
    capability: tuple[int, int] | None

    @property
    def driver(self) -> int | None:
        major = re.match(r"\d+", self.driver_version or "")
        return int(major[0]) if major else None


@cache
def first_gpu() -> Gpu | None:
    """The first that CUDA_VISIBLE_DEVICES leaves."""
    name = _ask("name")
    capability = name and re.fullmatch(r"(\d+)\.(\d+)", _ask("compute_cap") or "")
    numbers = (int(capability[1]), int(capability[2])) if capability else None
    return Gpu(name, _ask("driver_version"), numbers) if name else None


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    installed, named = _installed(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if named is None or not installed:
        return [str(index) for index, _ in enumerate(installed)]
    # CUDA ignores all that follows an invalid entry, such as -1.
    return list(dict.fromkeys(filter(None, (name.strip() for name in re.split(r"(?:^|,)\s*-", named)[0].split(",")))))


@cache
def _installed() -> list[str]:
    return _nvidia_smi("--query-gpu=uuid")


def _ask(field: str) -> str | None:
    first_visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0].strip()
    if first_visible in ("", "-1"):
        return None
    chosen = [] if first_visible.startswith("MIG") else [f"--id={first_visible}"]
    return next(iter(_nvidia_smi(f"--query-gpu={field}", *chosen)), None)


def _nvidia_smi(*arguments: str) -> list[str]:
    command = ["nvidia-smi", *arguments, "--format=csv,noheader,nounits"]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.strip() for line in done.stdout.splitlines() if line.strip()]
