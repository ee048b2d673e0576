"""Every difference between versions of transformers, from 4.20 on.

Features are detected, since a commit between two releases carries a version number that says little.
"""

from __future__ import annotations

import dataclasses
import importlib.util
import json
import traceback
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import Trainer, TrainingArguments, training_args

from .protocol import Device, Precision, Request, Unavailable, summary

XLA_CPU_ACCOMMODATION = (
    "TrainingArguments refuses half precision on XLA's CPU device, so "
    'transformers.training_args.get_xla_device_type was made to answer "GPU". The rest is the revision\'s own code.'
)


class InOrderTrainer(Trainer):  # type: ignore[misc]
    """Takes rows in the order given: the same seed shuffles differently from one version to the next."""

    def _get_train_sampler(self, *_args: Any, **_kwargs: Any) -> Any:
        return torch.utils.data.SequentialSampler(self.train_dataset)


def accommodate(request: Request) -> list[str]:
    """Let half precision through on XLA's CPU device. Returns the notes that a report must show."""
    needed = request.device is Device.XLA_CPU and request.precision is not Precision.FP32
    if not (needed and hasattr(training_args, "get_xla_device_type")):
        return []
    training_args.get_xla_device_type = lambda _device: "GPU"
    return [XLA_CPU_ACCOMMODATION]


def build_trainer(request: Request, settings: dict[str, Any], **parts: Any) -> Any:
    """The revision's Trainer on the device and in the precision of the request, saving and logging nothing."""
    known = {field.name for field in dataclasses.fields(TrainingArguments)}
    arguments = {
        "output_dir": str(request.tmp / "output"),
        "fp16": request.precision is Precision.FP16,
        "bf16": request.precision is Precision.BF16,
        # The default has changed twice, and each is a slightly different AdamW.
        "optim": "adamw_torch_xla" if request.device.is_xla else "adamw_torch",
        "save_strategy": "no",
        "logging_strategy": "no",
        "report_to": [],
        "disable_tqdm": True,
        # The filter puts the average so far in place of a NaN loss.
        "logging_nan_inf_filter": False,
        "dataloader_pin_memory": request.device is Device.CUDA,
        "use_cpu" if "use_cpu" in known else "no_cuda": request.device is Device.CPU,
        **settings,
    }
    try:
        return InOrderTrainer(args=TrainingArguments(**arguments), **parts)
    except ValueError as error:
        if not _is_missing_support(request, error):
            raise
        raise Unavailable(
            f"{request.precision.value} on {request.device.value} is refused by {_raiser(error)} ({summary(error)})",
            next_step=_instead(request.device),
        ) from error


def _is_missing_support(request: Request, error: ValueError) -> bool:
    """Whether the refusal is a known gap in support. Any other may be the very regression that is sought."""
    if request.precision is Precision.FP32 or request.precision.value not in str(error).lower():
        return False
    if request.device is Device.CPU:
        return request.precision is Precision.FP16
    if not request.device.is_xla:
        return False
    # accelerate took over mixed precision in 4.30, and has allowed fp16 on XLA only since its 0.28.
    return _raiser(error).startswith("accelerate") or _misses_xla_cuda(request.device)


def _misses_xla_cuda(device: Device) -> bool:
    """torch_xla 2.2 calls its GPU device "CUDA", a name that transformers knows from 4.39."""
    if device is not Device.XLA_GPU:
        return False
    from torch_xla.core import xla_model

    return xla_model.xla_device_hw(xla_model.xla_device()) == "CUDA" and not hasattr(
        transformers.utils, "is_torch_xla_available"
    )


def _raiser(error: BaseException) -> str:
    frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
    if frame.f_globals.get("__name__", "").startswith("accelerate."):
        import accelerate

        return f"accelerate {accelerate.__version__}"
    return f"transformers {transformers.__version__}"


def _instead(device: Device) -> str:
    if device is Device.CPU:
        return "use --precision bf16, or --device xla-cpu to see loss scaling without a GPU"
    if device is Device.XLA_CPU:
        return "try --with 'accelerate>=0.28', or --precision fp32"
    return "try --with 'accelerate>=0.28', torch_xla 2.1 for transformers before 4.39, or --device cuda"


def check_precision(request: Request, matmul_dtype: str | None) -> None:
    """Newer Trainers accept fp16 on a CPU and then train in another precision.

    Anywhere else, a matmul in the wrong dtype is the revision's doing, and so a value.
    """
    if request.device is Device.CPU and request.precision is Precision.FP16 and matmul_dtype != "float16":
        raise Unavailable(
            f"transformers {transformers.__version__} accepts fp16 on cpu but computes in {matmul_dtype}",
            next_step=_instead(Device.CPU),
        )


def weight_patterns() -> list[str]:
    """The weight files that this revision can read, best first. It learned safetensors in 4.23."""
    pickled = ["pytorch_model*.bin"]
    if hasattr(transformers.utils, "SAFE_WEIGHTS_NAME") and importlib.util.find_spec("safetensors"):
        return ["model*.safetensors", *pickled]
    return pickled


def load_masked_lm(folder: Path) -> Any:
    # Version 5 keeps the dtype of the checkpoint, where version 4 loads as fp32.
    return transformers.AutoModelForMaskedLM.from_pretrained(str(folder)).float()


def check_architecture(name: str, folder: Path) -> None:
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    kind = json.loads((folder / "config.json").read_text(encoding="utf-8")).get("model_type")
    if kind not in MODEL_FOR_MASKED_LM_MAPPING_NAMES:
        raise Unavailable(
            f"{name} is of type {kind}, for which transformers {transformers.__version__} has no masked language model",
            next_step="name another model with --model, or start from a later revision",
        )
