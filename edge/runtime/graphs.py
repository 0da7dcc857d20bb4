"""A graph's large weights in 8 bits: for a smaller file, and for a CPU's faster products."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edge.types import Floats

LEVELS, SCALES = ".levels", ".scales"
MIN_COMPACTED_WEIGHTS = 8192
RUNTIME_DOMAIN = "com.microsoft"
TANH_GELU = ["Mul", "Mul", "Mul", "Add", "Mul", "Tanh", "Add", "Mul", "Mul"]


def compacted(
    model: onnx.ModelProto, weights_of: Callable[[onnx.TensorProto], Floats] = numpy_helper.to_array
) -> onnx.ModelProto:
    """Stores large weights as 8 bits a value with a scale for each output channel.

    A runtime multiplies them out as it loads, so all arithmetic stays in floating point.
    """
    model = _copy(model)
    graph = model.graph
    # MatMul keeps its output channels in the last axis.
    by_column = {node.input[1] for node in graph.node if node.op_type == "MatMul"}
    weighted = {n.input[1] for n in graph.node if n.op_type in ("Conv", "Gemm")} | by_column
    for stored in list(graph.initializer):
        weights, name = weights_of(stored), stored.name
        if name not in weighted or weights.size < MIN_COMPACTED_WEIGHTS or _is_depthwise(weights):
            continue
        within_channel = (0,) if name in by_column else tuple(range(1, weights.ndim))
        peaks = np.abs(weights).max(within_channel, keepdims=True)
        if name in by_column:
            # AVX2 adds neighbours' products in 16 bits, which overflow unless their sum fits too.
            peaks = np.maximum(peaks, np.abs(weights[:-1:2] + weights[1::2]).max(0, keepdims=True))
        scales = np.maximum(peaks, 1e-12) / 127
        levels = np.round(weights / scales).astype(np.int8)
        stored.CopyFrom(numpy_helper.from_array(levels, name + LEVELS))
        graph.initializer.append(numpy_helper.from_array(scales.astype(np.float32), name + SCALES))
        unscaled = f"{name}.unscaled"
        graph.node.insert(0, helper.make_node("Mul", [unscaled, name + SCALES], [name]))
        graph.node.insert(
            0, helper.make_node("Cast", [name + LEVELS], [unscaled], to=onnx.TensorProto.FLOAT)
        )
    return model


def _is_depthwise(weights: Floats) -> bool:
    """These hold few weights and suffer most from rounding."""
    return weights.ndim == 4 and weights.shape[1] == 1


def expanded(model: onnx.ModelProto) -> onnx.ModelProto:
    """Undoes `compacted`. TensorRT takes 8-bit tensors for real quantisation."""
    model = _copy(model)
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    names = {name.removesuffix(LEVELS) for name in stored if name.endswith(LEVELS)}
    for name in sorted(names):
        levels, scales = stored[name + LEVELS], stored[name + SCALES]
        weights = numpy_helper.to_array(levels) * numpy_helper.to_array(scales)
        levels.CopyFrom(numpy_helper.from_array(weights.astype(np.float32), name))
        graph.initializer.remove(scales)
    for index in reversed(range(len(graph.node))):
        if graph.node[index].output[0].removesuffix(".unscaled") in names:
            del graph.node[index]
    return model


def with_integer_products(stored: bytes) -> bytes:
    """A compacted transformer whose large products are taken in 8 bits. Only for ONNX Runtime."""
    model = onnx.load_from_string(stored)
    graph, nodes = model.graph, []
    scales = {t.name.removesuffix(SCALES): t for t in graph.initializer if t.name.endswith(SCALES)}
    weights = {node.input[1] for node in graph.node if node.op_type == "MatMul"} & scales.keys()
    for node in _with_fused_gelu(graph.node):
        if node.op_type == "MatMul" and node.input[1] in weights:
            nodes += _integer_product(node.input[0], node.input[1], node.output[0])
        elif node.output[0].removesuffix(".unscaled") not in weights:
            nodes.append(node)
    for name in weights:
        del scales[name].dims[0]
    del graph.node[:]
    graph.node.extend(nodes)
    model.opset_import.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))
    return bytes(model.SerializeToString())


def _with_fused_gelu(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """PyTorch writes GELU's tanh form as nine passes, which ONNX Runtime does not recognise."""
    fused = [node for node in nodes if node.op_type == "Constant"]
    for node in (node for node in nodes if node.op_type != "Constant"):
        fused.append(node)
        if [step.op_type for step in fused[-len(TANH_GELU) :]] == TANH_GELU:
            source = fused[-len(TANH_GELU)].input[0]
            gelu = helper.make_node("FastGelu", [source], node.output, domain=RUNTIME_DOMAIN)
            fused[-len(TANH_GELU) :] = [gelu]
    return fused


def _integer_product(tokens: str, weights: str, result: str) -> list[onnx.NodeProto]:
    """Each token is scaled by itself, since a few are a hundred times the size of the rest."""
    sizes, peaks, even, product = (f"{result}.{step}" for step in ("sizes", "peaks", "even", "raw"))
    factors = [even, weights + LEVELS, weights + SCALES]
    return [
        helper.make_node("Abs", [tokens], [sizes]),
        helper.make_node("ReduceMax", [sizes], [peaks], axes=[-1]),
        helper.make_node("Div", [tokens, peaks], [even]),
        helper.make_node("DynamicQuantizeMatMul", factors, [product], domain=RUNTIME_DOMAIN),
        helper.make_node("Mul", [product, peaks], [result]),
    ]


def _copy(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy
