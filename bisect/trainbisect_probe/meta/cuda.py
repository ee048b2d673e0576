"""Answers what a script asks of torch.cuda, as the chosen GPU would."""

from __future__ import annotations

import collections
import contextlib
import importlib
import os
from types import SimpleNamespace
from typing import Any, Callable

import torch

from trainbisect_probe.meta.gpus import GpuModel
from trainbisect_probe.meta.placement import GPU

_DO_NOTHING = (
    *("init", "_lazy_init", "set_device", "set_device_index", "set_stream", "synchronize", "empty_cache"),
    *("manual_seed", "manual_seed_all", "seed", "seed_all", "set_rng_state", "set_rng_state_all", "ipc_collect"),
    *("reset_peak_memory_stats", "reset_max_memory_allocated", "reset_max_memory_cached"),
    *("reset_accumulated_memory_stats", "set_per_process_memory_fraction", "set_sync_debug_mode"),
)
_GIVE_ZERO = (
    *("current_device", "current_device_index", "_exchange_device", "_maybe_exchange_device", "utilization"),
    *("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"),
)


def _giving(answer: Any) -> Callable[..., Any]:
    return lambda *_args, **_named: answer


def _base_of(kind: type) -> Any:
    """Some versions of torch's compiler insist on it."""
    return next((each for each in kind.__mro__ if each.__module__ == "torch._streambase"), object)


class _Event(_base_of(torch.cuda.Event)):  # type: ignore[misc]
    __init__ = record = wait = synchronize = _giving(None)
    query, elapsed_time = _giving(True), _giving(1.0)


class _Stream(_base_of(torch.cuda.Stream)):  # type: ignore[misc]
    __init__ = wait_event = wait_stream = synchronize = __enter__ = __exit__ = _giving(None)
    query, is_capturing, record_event = _giving(True), _giving(False), _giving(_Event())
    __eq__, __hash__ = object.__eq__, object.__hash__
    device, device_index, cuda_stream = GPU, 0, 0


def pretend_cuda(gpu: GpuModel) -> None:
    major, minor = gpu.capability
    memory, stream = gpu.gibibytes * 2**30, _Stream()
    properties = SimpleNamespace(
        name=gpu.name,
        major=major,
        minor=minor,
        total_memory=memory,
        multi_processor_count=gpu.multiprocessors,
        memory_clock_rate=1000 * gpu.memory_megahertz,
        memory_bus_width=gpu.memory_bus_bits,
    )
    answers = {
        **dict.fromkeys(_DO_NOTHING),
        **dict.fromkeys(_GIVE_ZERO, 0),
        **dict.fromkeys(("stream", "device_index"), contextlib.nullcontext()),
        **dict.fromkeys(("current_stream", "default_stream"), stream),
        **dict.fromkeys(("mem_get_info", "get_memory_info"), (memory, memory)),
        **dict.fromkeys(("is_bf16_supported", "is_tf32_supported"), major >= 8),
        "is_available": True,
        "is_current_stream_capturing": False,
        "current_accelerator": torch.device("cuda"),
        "device_count": int(os.environ.get("LOCAL_WORLD_SIZE", "1")),
        "get_device_name": gpu.name,
        "get_device_capability": gpu.capability,
        "get_device_properties": properties,
        "get_rng_state": torch.zeros(16, dtype=torch.uint8),
        "memory_stats": collections.defaultdict(int),
        "memory_summary": "",
    }
    for module in (torch.cuda, torch.cuda.memory, torch.cuda.random, getattr(torch, "accelerator", None)):
        for name in filter(vars(module).__contains__, answers) if module else ():
            setattr(module, name, _giving(answers[name]))
    torch.cuda.Stream, torch.cuda.Event, torch.Event = _Stream, _Event, _Event
    torch.cuda.nvtx.range_push = torch.cuda.nvtx.range_pop = torch.cuda.nvtx.mark = _giving(0)
    torch.backends.cudnn.is_acceptable = _giving(False)
    torch._C._get_accelerator = _giving(torch.device("cuda"))
    torch.version.cuda = torch.version.cuda or "12.8"
    # DTensor works out its shapes with fake tensors, which would start the real driver.
    fakes = importlib.import_module("torch._subclasses.fake_tensor")
    fakes.init_cuda_context = fakes.init_gpu_context = _giving(None)  # type: ignore[attr-defined]
