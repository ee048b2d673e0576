"""Where the code that runs in the measured process is installed."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has them inside the package, and a checkout beside it.
WORKLOADS = next(
    folder
    for folder in (_PACKAGE / "benchmark_code", _PACKAGE.parent.parent / "benchmarks" / "workloads")
    if folder.is_dir()
)
PROBE = _PACKAGE.parent / "trainbisect_probe"
