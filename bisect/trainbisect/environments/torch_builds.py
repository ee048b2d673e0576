"""Which build of torch runs on which GPU. The facts are from PyTorch's RELEASE.md and NVIDIA's release notes."""

from dataclasses import dataclass
from datetime import date

from packaging.version import Version

from trainbisect.config.gpus import Gpu

CPU = "cpu"


@dataclass(frozen=True)
class _Build:
    driver: int  # the oldest; a driver runs every CUDA of its major version
    lowest: tuple[int, int]  # compute capability
    newest_generation: int


_BUILDS = {
    "cu132": _Build(580, (7, 5), 12),
    "cu130": _Build(580, (7, 5), 12),
    "cu129": _Build(525, (7, 5), 12),
    "cu128": _Build(525, (7, 0), 12),
    "cu126": _Build(525, (5, 0), 9),
    "cu124": _Build(525, (5, 0), 9),
    "cu121": _Build(525, (5, 0), 9),
    "cu118": _Build(450, (3, 7), 9),
    "cu117": _Build(450, (3, 7), 8),
    "cu116": _Build(450, (3, 7), 8),
    "cu113": _Build(450, (3, 7), 8),
    "cu102": _Build(440, (3, 7), 7),
}
_VOLTA_LEFT_CU128 = Version("2.11")


@dataclass(frozen=True)
class PublicTorch:
    """The build that PyPI has, from one version on."""

    since: Version
    build: str
    day: date  # by which that version was out


PUBLIC = tuple(
    PublicTorch(Version(since), build, date.fromisoformat(day))
    for since, build, day in (
        ("0", "cu102", "2020-06-20"),
        ("1.13", "cu117", "2022-12-20"),
        ("2.1", "cu121", "2023-12-20"),
        ("2.5", "cu124", "2024-12-20"),
        ("2.7", "cu126", "2025-06-20"),
        ("2.8", "cu128", "2025-09-20"),
        ("2.11", "cu130", "2026-06-20"),
    )
)


def public_torch(version: Version) -> PublicTorch:
    return [each for each in PUBLIC if each.since <= version][-1]


def runs_on(gpu: Gpu, build: str, version: Version) -> bool:
    """What is not known, of the GPU or of the build, is taken to fit."""
    needs = _BUILDS.get(build)
    if needs is None:
        return build != CPU
    lowest = (7, 5) if build == "cu128" and version >= _VOLTA_LEFT_CU128 else needs.lowest
    # A generation that is newer than this table is the newest builds' to serve.
    fits = gpu.capability is None or (
        lowest <= gpu.capability and min(gpu.capability[0], 12) <= needs.newest_generation
    )
    return fits and (gpu.driver is None or gpu.driver >= needs.driver)


def builds_for(gpu: Gpu, version: Version) -> list[str]:
    """Newest first."""
    return [build for build in _BUILDS if runs_on(gpu, build, version)]


def nearest_public(gpu: Gpu, version: Version) -> tuple[str, date] | None:
    """The requirement for the nearest of PyPI's versions that runs on the GPU, and the earliest day for it."""
    fitting = [each for each in PUBLIC if runs_on(gpu, each.build, each.since)]
    if older := [each for each in fitting if each.since <= version]:
        later = PUBLIC[PUBLIC.index(older[-1]) + 1 :]
        return (f"torch<{later[0].since}", date.min) if later else None
    return (f"torch>={fitting[0].since}", fitting[0].day) if fitting else None
