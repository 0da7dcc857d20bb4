"""Puts a graph into FP16. TensorRT 11 and TensorRT for RTX have no switch for it."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edge.runtime.runner import INPUT, Runner
from edge.types import Picture

FULL, HALF = TensorProto.FLOAT, TensorProto.FLOAT16
# These square or sum many values on the way to a result that is small.
OVERFLOW_PRONE = {"LayerNormalization", "Pow", "Exp", "ReduceMean", "ReduceSum", "ReduceL2"}
# FP16 ends at 65504, and other fruit may go further than the samples do.
MAX_HALF_MAGNITUDE = 65504 / 8


def half_precision(
    model: onnx.ModelProto, batches: Iterable[Picture], runner_of: Callable[[bytes], Runner]
) -> onnx.ModelProto:
    """FP16 between the usual inputs and outputs, but for the layers that could overflow.

    What works out shapes stays as it is, since TensorRT 10.3 allows no FP16 there.
    """
    model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    _store_constants(graph)
    peaks = _magnitudes(model, batches, runner_of)
    large = {name for name, most in peaks.items() if most > MAX_HALF_MAGNITUDE}
    from_pixels, rewriting = _made_from_pixels(graph), _Rewriting(graph)
    for node in graph.node:
        is_safe = node.op_type not in OVERFLOW_PRONE and large.isdisjoint(
            [*node.input, *node.output]
        )
        rewriting.add(node, HALF if is_safe and node.output[0] in from_pixels else FULL)
    rewriting.finish()
    return model


class _Rewriting:
    """Collects a graph's nodes again, with a cast wherever the precision changes."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph, self._nodes = graph, list[onnx.NodeProto]()
        self._weights = {t.name: t for t in graph.initializer if t.data_type == FULL}
        self._floats = {*_float_tensors(graph), *self._weights}
        # The precision that each float tensor is made in, and the copies in the other one.
        self._made_in: dict[str, int] = dict.fromkeys(self._weights, FULL)
        self._copied: set[str] = set()

    def add(self, source: onnx.NodeProto, precision: int) -> None:
        node = onnx.NodeProto()
        node.CopyFrom(source)
        for index, name in enumerate(node.input):
            if name in self._floats:
                wanted = FULL if node.op_type == "Resize" and index else precision
                is_indifferent = node.op_type in ("Shape", "Cast")
                node.input[index] = self._in(
                    name, self._made_in[name] if is_indifferent else wanted
                )
        for index, name in enumerate(node.output):
            if name in self._floats:
                self._made_in[name], node.output[index] = precision, _named(name, precision)
                if node.op_type == "Cast":
                    next(a for a in node.attribute if a.name == "to").i = precision
        self._nodes.append(node)

    def finish(self) -> None:
        graph = self._graph
        for output in graph.output:
            self._in(output.name, FULL)
        del graph.node[:], graph.value_info[:]
        graph.node.extend(self._nodes)
        used = {name for node in graph.node for name in node.input}
        for index in reversed(range(len(graph.initializer))):
            if graph.initializer[index].name not in used:
                del graph.initializer[index]

    def _in(self, name: str, precision: int) -> str:
        """The name of this tensor at that precision."""
        wanted, made_in = _named(name, precision), self._made_in[name]
        if made_in != precision and name not in self._copied:
            self._copied.add(name)
            if name in self._weights:
                values = numpy_helper.to_array(self._weights[name]).astype(np.float16)
                self._graph.initializer.append(numpy_helper.from_array(values, wanted))
            else:
                cast = helper.make_node("Cast", [_named(name, made_in)], [wanted], to=precision)
                self._nodes.append(cast)
        return wanted


def _named(tensor: str, precision: int) -> str:
    return f"{tensor}.half" if precision == HALF else tensor


def _float_tensors(graph: onnx.GraphProto) -> list[str]:
    described = (*graph.value_info, *graph.output)
    return [tensor.name for tensor in described if tensor.type.tensor_type.elem_type == FULL]


def _made_from_pixels(graph: onnx.GraphProto) -> set[str]:
    made = {INPUT}
    for node in graph.node:
        if node.op_type != "Shape" and not made.isdisjoint(node.input):
            made.update(node.output)
    return made


def _store_constants(graph: onnx.GraphProto) -> None:
    """Constants and shared weights become initialisers, which are rounded here and not cast."""
    stored, nodes = {tensor.name: tensor for tensor in graph.initializer}, []
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            value = node.attribute[0].t
        elif node.op_type == "Identity" and node.input[0] in stored:
            value = stored[node.input[0]]
        else:
            nodes.append(node)
            continue
        copy = stored[node.output[0]] = graph.initializer.add()
        copy.CopyFrom(value)
        copy.name = node.output[0]
    del graph.node[:]
    graph.node.extend(nodes)


def _magnitudes(
    model: onnx.ModelProto, batches: Iterable[Picture], runner_of: Callable[[bytes], Runner]
) -> dict[str, float]:
    """The largest value in each float tensor, over these pictures."""
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    graph, names = probed.graph, _float_tensors(probed.graph)
    graph.initializer.append(numpy_helper.from_array(np.array([1], np.int64), "one_row"))
    del graph.output[:]
    for name in names:
        sizes, largest, peak = (f"{name}.{step}" for step in ("sizes", "largest", "peak"))
        graph.node.append(helper.make_node("Abs", [name], [sizes]))
        graph.node.append(helper.make_node("ReduceMax", [sizes], [largest]))
        graph.node.append(helper.make_node("Reshape", [largest, "one_row"], [peak]))
        graph.output.append(helper.make_tensor_value_info(peak, FULL, (1,)))
    runs = list(map(runner_of(probed.SerializeToString()).run, batches))
    weights = (tensor for tensor in graph.initializer if tensor.data_type == FULL)
    return {name: max(float(run[f"{name}.peak"].max()) for run in runs) for name in names} | {
        tensor.name: float(np.abs(numpy_helper.to_array(tensor)).max(initial=0))
        for tensor in weights
    }
