"""`doctor`: what this machine can measure, and how steadily."""

import shutil
import statistics
import time
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import percent, size_text
from trainbisect.base.redaction import without_credentials
from trainbisect.config.folders import cache_folder, journal_folder
from trainbisect.config.gpus import Gpu, first_gpu
from trainbisect.config.machine import this_machine
from trainbisect.config.quota import core_quota
from trainbisect.environments import xla
from trainbisect.environments.interpreters import Interpreters, minors_for
from trainbisect.environments.torch_choice import torch_choice_text
from trainbisect.environments.uv import Uv
from trainbisect.history.git.command import Git
from trainbisect.indexes.pages import state_of
from trainbisect.indexes.settings import IndexSettings, index_settings
from trainbisect.runner.protection.isolation import PROTECTIONS, protection
from trainbisect_probe.isolation.view import PYTHON

# One environment with torch, and room for a second while the first is in use.
_ROOM_BYTES = 12 * 2**30
# Above this, finding a 10% step takes more than about 60 runs (docs/how-it-decides.md).
_STEADY = 0.05


@dataclass(frozen=True)
class Diagnostic:
    topic: str
    text: str
    advice: str | None = None  # what to do, where something is missing


def examine(index_url: str | None = None, offline: bool = False) -> list[Diagnostic]:
    settings = index_settings(index_url, offline)
    return [
        *_devices(),
        _torch(settings),
        *_indexes(settings),
        _git(),
        _protection(),
        *_interpreters(),
        _noise(),
        _disk(cache_folder()),
        Diagnostic("journal", str(journal_folder())),
    ]


def _devices() -> list[Diagnostic]:
    machine, gpu, quota = this_machine(), first_gpu(), core_quota()
    limit = f" (a quota allows {quota})" if quota and quota < machine.cores else ""
    no_gpu = "use cpu or xla-cpu; if there is a GPU, check its driver and CUDA_VISIBLE_DEVICES"
    diagnostics = [
        Diagnostic("cpu", f"{machine.cpu}, {machine.cores} cores{limit}, {size_text(machine.memory_bytes)}"),
        Diagnostic("cuda", _described(gpu)) if gpu else Diagnostic("cuda", "nvidia-smi shows no GPU", no_gpu),
    ]
    try:
        xla.require_wheels()
    except SetupError as error:
        return [*diagnostics, *(Diagnostic(device, error.cause, error.next_step) for device in ("xla-cpu", "xla-gpu"))]
    return [
        *diagnostics,
        Diagnostic("xla-cpu", "shows whether loss scaling is on, not how fast fp16 is"),
        _xla_gpu() if gpu else Diagnostic("xla-gpu", "needs an NVIDIA GPU", "use xla-cpu"),
    ]


def _described(gpu: Gpu) -> str:
    capability = ", compute capability {}.{}".format(*gpu.capability) if gpu.capability else ""
    return f"{gpu.name}, driver {gpu.driver_version}{capability}"


def _xla_gpu() -> Diagnostic:
    if toolkit := xla.cuda_toolkit():
        return Diagnostic("xla-gpu", f"compiles with the CUDA toolkit in {toolkit}")
    advice = "install the toolkit, or name its folder in XLA_FLAGS=--xla_gpu_cuda_data_dir=FOLDER"
    return Diagnostic("xla-gpu", "no CUDA toolkit with ptxas and libdevice was found", advice)


def _torch(settings: IndexSettings) -> Diagnostic:
    try:
        return Diagnostic("torch", torch_choice_text(settings, first_gpu()))
    except SetupError as error:
        return Diagnostic("torch", error.cause, error.next_step)


def _indexes(settings: IndexSettings) -> list[Diagnostic]:
    places = [
        *(("index", url) for url in settings.in_order if url not in settings.for_torch),
        *((f"index of {name}", url) for name, url in settings.explicit),
        *(("torch index", url) for _, url in settings.torch_indexes),
    ]
    diagnostics = []
    for topic, url in places:
        name = without_credentials(url)
        try:
            diagnostics.append(Diagnostic(topic, f"{name} {state_of(settings, url, cache_folder())}"))
        except SetupError as error:
            diagnostics.append(Diagnostic(topic, ": ".join([error.cause, *error.details]), error.next_step))
    return [*diagnostics, *(Diagnostic("find-links", without_credentials(url)) for url in settings.find_links)]


def _git() -> Diagnostic:
    if shutil.which("git") is None:
        return Diagnostic("git", "not found", "install git to search commits; releases need none")
    return Diagnostic("git", Git(Path("/")).run("--version"))


def _protection() -> Diagnostic:
    kind = protection(cache_folder(), Path.cwd())
    advice = "keep a backup, or use Linux 5.13 or later" if kind == PYTHON else None
    return Diagnostic("protection", PROTECTIONS[kind], advice)


def _interpreters() -> list[Diagnostic]:
    interpreters = Interpreters(Uv(cache_folder()))
    minors = sorted(minors_for(date.today()))

    def versions(shared_library: bool) -> str:
        return ", ".join(f"3.{minor}" for minor in minors if interpreters.installed(minor, shared_library)) or "none"

    plain, for_xla = f"{versions(False)}; uv downloads others", versions(True)
    return [Diagnostic("python", plain), Diagnostic("python for xla", for_xla)]


def _noise() -> Diagnostic:
    def timed() -> float:
        start = time.perf_counter()
        sum(range(3_000_000))
        return time.perf_counter() - start

    seconds = [timed() for _ in range(20)]
    spread = statistics.stdev(seconds) / statistics.fmean(seconds)
    advice = None if spread <= _STEADY else "searches for timings will need many runs: stop other work, if you can"
    return Diagnostic("noise", f"a fixed loop's time varies by {percent(spread)}", advice)


def _disk(folder: Path) -> Diagnostic:
    free = shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free
    advice = "an environment with torch takes 5 GB: free some, or set TRAINBISECT_CACHE"
    return Diagnostic("cache", f"{folder}, {size_text(free)} free", None if free >= _ROOM_BYTES else advice)
