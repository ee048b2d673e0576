"""Every difference between versions of transformers, from 4.20 on.

Features are detected, since a commit between two releases carries a version number that says little.
"""

from __future__ import annotations

import dataclasses
import importlib.util
import os
import traceback
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import Trainer, TrainingArguments, training_args

from . import devices
from .protocol import Device, Precision, Request, Unavailable, summary

_ACCOMMODATION = (
    "TrainingArguments refuses half precision on XLA's CPU device, so {}. The rest is the revision's own code."
)


class InOrderTrainer(Trainer):  # type: ignore[misc]
    """Takes rows in the order given: the same seed shuffles differently from one version to the next."""

    def _get_train_sampler(self, *_args: Any, **_kwargs: Any) -> Any:
        return torch.utils.data.SequentialSampler(self.train_dataset)


def build_trainer(request: Request, settings: dict[str, Any], **parts: Any) -> tuple[Any, list[str]]:
    """The revision's Trainer for the request, saving and logging nothing, and the notes that a report must show."""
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
        accepted, notes = _training_arguments(request, arguments)
        trainer = InOrderTrainer(args=accepted, **parts)
    except ValueError as error:
        if not _is_missing_support(request, error):
            raise
        raise Unavailable(
            f"{request.precision.value} on {request.device.value} is refused by {_raiser(error)} ({summary(error)})",
            next_step=_instead(request.device),
        ) from error
    devices.check_placement(request.device, trainer.model)
    return trainer, notes


def clipping_limit(device: Device) -> float:
    """Under a scaler, torch_xla 2.1's AdamW steps with the gradients as they were before clipping.

    So a revision that loses its scaler would seem to train better. XLA's limit binds only on gradients still scaled.
    """
    return 1000.0 if device.is_xla else 1.0


def _training_arguments(request: Request, arguments: dict[str, Any]) -> tuple[Any, list[str]]:
    """Where a revision refuses half precision on XLA's CPU device, talk it past that one check."""
    try:
        return TrainingArguments(**arguments), []
    except ValueError as error:
        if request.device is not Device.XLA_CPU or not _is_about_precision(request, error):
            raise
    if hasattr(training_args, "get_xla_device_type"):
        training_args.get_xla_device_type = lambda _device: "GPU"
        done = 'transformers.training_args.get_xla_device_type was made to answer "GPU"'
    else:
        # Before that function, the check looked for this variable, which XLA's CPU runtime ignores.
        os.environ["GPU_NUM_DEVICES"] = "1"
        done = "GPU_NUM_DEVICES was set to pass its check"
    return TrainingArguments(**arguments), [_ACCOMMODATION.format(done)]


def _is_about_precision(request: Request, error: ValueError) -> bool:
    return request.precision is not Precision.FP32 and request.precision.value in str(error).lower()


def train(request: Request, trainer: Any) -> float:
    """Train, and return the mean loss, unrounded."""
    try:
        return float(trainer.train().training_loss)
    except (RuntimeError, AssertionError) as error:  # torch raises the second when it was built without CUDA.
        asked_gpu = any(frame.name == "is_bf16_supported" for frame in traceback.extract_tb(error.__traceback__))
        if request.device is not Device.XLA_CPU or not asked_gpu:
            raise
        raise Unavailable(
            f"transformers {transformers.__version__} runs bf16 on XLA through CUDA's autocast, which needs a GPU",
            next_step="use --precision fp16, or --device cpu",
        ) from error


def _is_missing_support(request: Request, error: ValueError) -> bool:
    """Whether the refusal is a known gap in support. Any other may be the very regression that is sought."""
    if not _is_about_precision(request, error):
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


def check_architecture(name: str, kind: str, causal: bool = False) -> None:
    from transformers.models.auto import modeling_auto as auto

    if kind not in (auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES if causal else auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES):
        wanted = f"{'causal' if causal else 'masked'} language model"
        raise Unavailable(
            f"{name} is of type {kind}, for which transformers {transformers.__version__} has no {wanted}",
            next_step="name another model with --model, or start from a later revision",
        )
