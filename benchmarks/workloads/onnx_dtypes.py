"""The `onnx-dtypes` benchmark: whether a model's half-precision ONNX export keeps to one type."""

from __future__ import annotations

import inspect
from typing import Any

import onnx
import torch

from . import devices, onnx_graph, small_models
from .half_kernels import HalfKernels
from .protocol import Answer, Precision, Request

# Fixed, since torch's default moves with its version, and with it the operators in the graph.
_OPSET = 14
_NEW_EXPORTER = (
    "This torch's exporter inserts casts of its own, which can hide mixed types. "
    "For revisions that run on it, --with torch==1.13.1 shows them."
)


class _Exported(torch.nn.Module):  # type: ignore[misc]
    """Positional inputs and one output, as the exporter needs."""

    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.names = names
        self.kernels = HalfKernels()

    def forward(self, *inputs: Any) -> Any:
        # Around this alone: the exporter's own passes fail under a dispatch mode.
        with self.kernels:
            return self.model(**dict(zip(self.names, inputs)))[0]


def run(request: Request) -> Answer:
    dtype = small_models.DTYPES[request.precision]
    inputs = small_models.inputs(request, dtype)
    exported = _Exported(small_models.build(request).to(dtype), list(inputs)).eval()
    graph = _export(exported, inputs, str(request.tmp / "model.onnx"))

    products = onnx_graph.product_types(graph)
    metrics = {"mixed_matmuls": float(sum(len(types) > 1 for types in products))}
    facts = {**devices.facts(request.device), "matmuls": str(len(products))}
    notes = [] if str(torch.__version__).startswith("1.") else [_NEW_EXPORTER]
    if exported.kernels.supplied:
        facts["kernels_supplied"] = ", ".join(sorted(exported.kernels.supplied))
        notes.append("Half-precision kernels that this torch lacks were computed in fp32 while the graph was traced.")
    if request.precision is Precision.FP16 and request.wants("ort_runs"):
        refusal = onnx_graph.refusal(graph, inputs)
        metrics["ort_runs"] = float(refusal is None)
        if refusal is not None:
            facts["ort_error"] = refusal
    return Answer(metrics=metrics, facts=facts, notes=notes)


def _export(model: Any, inputs: dict[str, Any], path: str) -> Any:
    # The tracing exporter, which stopped being the default in torch 2.9.
    tracing = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    with torch.no_grad():
        torch.onnx.export(
            model,
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            opset_version=_OPSET,
            # Folding runs operators outside `forward`, where their kernels may be missing.
            do_constant_folding=False,
            **tracing,
        )
    return onnx.load(path)
