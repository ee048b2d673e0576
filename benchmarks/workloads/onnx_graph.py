"""Reads an exported graph: the types that meet in its matrix products, and whether ONNX Runtime takes it."""

from __future__ import annotations

from typing import Any, Iterator, Mapping

import onnx
import onnxruntime

from .protocol import summary

_PRODUCTS = ("MatMul", "Gemm", "Einsum")


def product_types(model: Any) -> list[set[int]]:
    """The element types of each product's inputs. One that shape inference could not work out is left out."""
    graphs = list(_graphs(onnx.shape_inference.infer_shapes(model).graph))
    types = {}
    for graph in graphs:
        for value in (*graph.input, *graph.value_info, *graph.output):
            types[value.name] = value.type.tensor_type.elem_type
        types.update({weight.name: weight.data_type for weight in graph.initializer})
    return [
        {types[name] for name in node.input if types.get(name)}
        for graph in graphs
        for node in graph.node
        if node.op_type in _PRODUCTS
    ]


def refusal(model: Any, inputs: Mapping[str, Any]) -> str | None:
    """Why ONNX Runtime cannot load or run it. Types are checked before any provider is asked, so the CPU's will do."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        session.run(None, {each.name: inputs[each.name].cpu().numpy() for each in session.get_inputs()})
    except Exception as error:  # Its errors have no base class of their own.
        if not type(error).__module__.startswith("onnxruntime"):
            raise
        return summary(error)
    return None


def _graphs(graph: Any) -> Iterator[Any]:
    """It and the branches and loop bodies inside it."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from _graphs(attribute.g)
