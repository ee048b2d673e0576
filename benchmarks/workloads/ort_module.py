"""Trains a model through ONNX Runtime's ORTModule, and proves that ONNX Runtime did the work."""

from __future__ import annotations

import os
from typing import Any

from .protocol import Device, Unavailable, summary

_INSTALL = "python -m onnxruntime.training.ortmodule.torch_cpp_extensions.install"


def wrap(model: Any, device: Device) -> Any:
    # By default, whatever it cannot export or run is handed to PyTorch with only a warning.
    os.environ["ORTMODULE_FALLBACK_POLICY"] = "FALLBACK_DISABLE"
    # A cached graph would be another revision's.
    os.environ.pop("ORTMODULE_CACHE_DIR", None)
    try:
        import onnxruntime
        from onnxruntime.training.ortmodule import ORTModule
    except Exception as error:  # No code of the revision runs here, and ORTModule has error types of its own.
        raise Unavailable(
            f"ORTModule cannot be loaded ({summary(error)})",
            next_step=f"leave out --python, or install onnxruntime-training there and run `{_INSTALL}`",
        ) from error
    if device is Device.CUDA and "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        raise Unavailable("this build of ONNX Runtime has no CUDA", next_step="use --device cpu")
    return ORTModule(model)


def facts(loss: Any) -> dict[str, str]:
    import onnxruntime

    maker = type(loss.grad_fn).__name__
    if "ORTModule" not in maker:
        raise Unavailable(f"the loss came from PyTorch's {maker}, not from ONNX Runtime", next_step="--runtime torch")
    return {"onnxruntime": onnxruntime.__version__, "loss_computed_by": maker}
