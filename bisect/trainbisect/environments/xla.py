"""Which torch_xla goes with which torch, and where its CUDA builds are."""

import os
import platform
import re
import shutil
from pathlib import Path

from packaging.version import Version

from trainbisect.base.errors import SetupError

# The makers publish CUDA builds here, not on PyPI.
_WHEELS = "https://storage.googleapis.com/pytorch-xla-releases/wheels"
# From their README: release, to its CUDA version and the Python 3 versions that it is built for. 2.6 has no CUDA build.
_CUDA_BUILDS = {
    "2.1.0": ("11.8", (8,)),
    "2.2.0": ("12.1", (8, 10)),
    "2.3.0": ("12.1", (8, 10, 11)),
    "2.4.0": ("12.1", (9, 10, 11)),
    "2.5.0": ("12.1", (9, 10, 11)),
    "2.7.0": ("12.6", (9, 10, 11)),
}
# torch_xla finds it and then asks a cloud metadata server for a TPU.
NEVER_INSTALLED = ("libtpu", "libtpu-nightly")


def require_wheels() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise SetupError(
            "torch_xla is built only for Linux on x86-64", next_step="use --device cpu, or run on such a machine"
        )


def cuda_toolkit() -> Path | None:
    """XLA compiles with the system's ptxas and libdevice, which no wheel brings."""
    flag = re.search(r"--xla_gpu_cuda_data_dir=(\S+)", os.environ.get("XLA_FLAGS", ""))
    ptxas = shutil.which("ptxas")
    named = [
        flag and flag[1],
        *map(os.environ.get, ("CUDA_DIR", "CUDA_HOME")),
        ptxas and Path(ptxas).resolve().parents[1],
    ]
    folders = map(Path, filter(None, [*named, "/usr/local/cuda", "/usr/lib/cuda"]))
    return next(
        (each for each in folders if (each / "nvvm/libdevice").is_dir() and (ptxas or (each / "bin/ptxas").exists())),
        None,
    )


def requirements(device: str, newest: str, python_minor: int) -> tuple[str, ...] | None:
    """torch_xla, no later than `newest`, with the torch that it was compiled against but does not declare."""
    if device == "xla-cpu":
        return (f"torch-xla=={newest}", _matching_torch(newest))
    release = max((known for known in _CUDA_BUILDS if Version(known) <= Version(newest)), key=Version, default=None)
    if release is None or python_minor not in _CUDA_BUILDS[release][1]:
        return None
    base = os.environ.get("TRAINBISECT_XLA_WHEELS", _WHEELS).rstrip("/")
    wheel = f"torch_xla-{release}-cp3{python_minor}-cp3{python_minor}-manylinux_2_28_x86_64.whl"
    return (f"torch-xla @ {base}/cuda/{_CUDA_BUILDS[release][0]}/{wheel}", _matching_torch(release))


def _matching_torch(release: str) -> str:
    version = Version(release)
    return f"torch=={version.major}.{version.minor}.*"
