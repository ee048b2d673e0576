import shutil
import subprocess

import pytest

from trainbisect.config import gpus

SLOW, FAST = (f"GPU-{digit * 8}-{digit * 4}-{digit * 4}-{digit * 4}-{digit * 12}" for digit in "12")
NVIDIA_SMI = f"""#!/bin/sh
case "$1" in
    *=name) echo $FIRST; echo Fast ;;
    *=uuid) echo {SLOW}; echo {FAST} ;;
esac
"""
DRIVER = """
#include <string.h>
int cuInit(int flags) { return 0; }
int cuDeviceGetCount(int *count) { *count = 2; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, device ? 0x11 : 0x22, 16); return 0; }
"""


@pytest.fixture(autouse=True)
def _two_cards(tmp_path, monkeypatch):
    if not shutil.which("cc"):
        pytest.skip("a stand-in for CUDA's driver needs a C compiler")
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", tmp_path / "libcuda.so.1"], input=DRIVER, text=True, check=True)
    (tmp_path / "nvidia-smi").write_text(NVIDIA_SMI)
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    for name in ("_installed", "_in_cudas_order"):
        monkeypatch.setattr(gpus, name, getattr(gpus, name).__wrapped__)


@pytest.mark.parametrize(
    ("first", "order", "expected"),
    [("Slow", "FASTEST_FIRST", [FAST, SLOW]), ("Slow", "PCI_BUS_ID", [SLOW, FAST]), ("Fast", "", [SLOW, FAST])],
)
def test_a_gpu_s_number_is_cuda_s_and_not_that_of_its_slot(monkeypatch, first, order, expected):
    monkeypatch.setenv("FIRST", first)
    monkeypatch.setenv("CUDA_DEVICE_ORDER", order)
    assert list(map(gpus.uuid_of, ["0", "1", "2", "GPU-22"])) == [*expected, None, FAST]
