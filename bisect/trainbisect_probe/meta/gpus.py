"""The GPUs that can be pretended. The tool imports this too."""

from __future__ import annotations

from typing import NamedTuple


class GpuModel(NamedTuple):
    name: str
    capability: tuple[int, int]
    gibibytes: int
    multiprocessors: int
    memory_megahertz: int
    memory_bus_bits: int


GPUS = {
    "h100": GpuModel("NVIDIA H100 80GB HBM3", (9, 0), 80, 132, 2619, 5120),
    "h200": GpuModel("NVIDIA H200", (9, 0), 140, 132, 3201, 6016),
    "b200": GpuModel("NVIDIA B200", (10, 0), 179, 148, 3996, 7680),
    "a100": GpuModel("NVIDIA A100-SXM4-80GB", (8, 0), 80, 108, 1593, 5120),
    "l4": GpuModel("NVIDIA L4", (8, 9), 22, 58, 6251, 192),
    "rtx4090": GpuModel("NVIDIA GeForce RTX 4090", (8, 9), 24, 128, 10501, 384),
    "v100": GpuModel("Tesla V100-SXM2-32GB", (7, 0), 32, 80, 877, 4096),
    "t4": GpuModel("Tesla T4", (7, 5), 15, 40, 5001, 256),
}
DEFAULT_GPU = "h100"
NO_GPU = "none"  # the weights hold no data, and the script takes its path for a CPU
