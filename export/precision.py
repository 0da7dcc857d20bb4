"""Lowers a graph's precision. TensorRT 11 and TensorRT for RTX have no switch for it."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from edge.runtime.runner import INPUT
from edge.types import Picture

# These square or sum many values on the way to a result that is small.
OVERFLOW_PRONE = {"LayerNormalization", "Pow", "Exp", "ReduceMean", "ReduceSum", "ReduceL2"}
# FP16 ends at 65504, and other fruit may go further than the samples do.
MAX_HALF_MAGNITUDE = 65504 / 8
# A narrower convolution costs nothing, and rounding hurts it most.
MIN_QUANTISED_CHANNELS = 16


def half_precision(model: onnx.ModelProto, batches: Iterable[Picture]) -> onnx.ModelProto:
    """FP16 between the usual inputs and outputs, but for the layers that could overflow."""
    large = {name for name, most in magnitudes(model, batches).items() if most > MAX_HALF_MAGNITUDE}
    kept = [
        node.name
        for node in model.graph.node
        if node.op_type in OVERFLOW_PRONE or large.intersection([*node.input, *node.output])
    ]
    half = OnnxModel(convert_float_to_float16(model, keep_io_types=True, node_block_list=kept))
    _join_kept_layers(half.model.graph, set(kept))
    half.prune_graph()
    half.topological_sort()
    converted: onnx.ModelProto = half.model
    return converted


def _join_kept_layers(graph: onnx.GraphProto, kept: set[str]) -> None:
    """The converter casts to FP16 and back between two FP32 layers, which would overflow."""
    makers = {output: node for node in graph.node for output in node.output}
    for node in graph.node:
        for index, name in enumerate(node.input if node.name in kept else ()):
            source, casts = name, 0
            while casts < 2 and source in makers and makers[source].op_type == "Cast":
                source, casts = makers[source].input[0], casts + 1
            if casts == 2 and source in makers and makers[source].name in kept:
                node.input[index] = source


def magnitudes(model: onnx.ModelProto, batches: Iterable[Picture]) -> dict[str, float]:
    """The largest value in each float tensor, over these pictures."""
    probed = onnx.shape_inference.infer_shapes(model)
    graph = probed.graph
    tensors = (*graph.value_info, *graph.output)
    names = [t.name for t in tensors if t.type.tensor_type.elem_type == TensorProto.FLOAT]
    peaks = [f"{name}.peak" for name in names]
    for name, peak in zip(names, peaks, strict=True):
        graph.node.append(helper.make_node("Abs", [name], [f"{name}.abs"]))
        graph.node.append(helper.make_node("ReduceMax", [f"{name}.abs"], [peak], keepdims=0))
        graph.output.append(helper.make_tensor_value_info(peak, TensorProto.FLOAT, ()))
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(probed.SerializeToString(), options)
    most = np.max([session.run(peaks, {INPUT: pictures}) for pictures in batches], axis=0)
    weights = (tensor for tensor in graph.initializer if tensor.data_type == TensorProto.FLOAT)
    return dict(zip(names, most.tolist(), strict=True)) | {
        tensor.name: float(np.abs(numpy_helper.to_array(tensor)).max(initial=0))
        for tensor in weights
    }


def offers_int8(model: onnx.ModelProto) -> bool:
    """INT8 is not for transformers: their attention would stay in FP32, and be slower than FP16."""
    return not any(node.op_type == "LayerNormalization" for node in model.graph.node)


class _Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Iterable[Picture]) -> None:
        self._feeds = ({INPUT: pictures} for pictures in batches)

    def get_next(self) -> dict[str, Picture] | None:
        return next(self._feeds, None)


def eight_bit(
    model: onnx.ModelProto, batches: Iterable[Picture], *, for_tensorrt: bool
) -> onnx.ModelProto:
    """Explicit Q/DQ round the wide convolutions, with ranges from these pictures."""
    shapes = {tensor.name: tensor.dims for tensor in model.graph.initializer}
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    wide = [
        node.name
        for node in convolutions
        if min(shapes.get(node.input[1], [0])[:2]) >= MIN_QUANTISED_CHANNELS
    ]
    # TensorRT takes only signed values about zero, and no int32 bias. It fuses a convolution with
    # what follows unless its output is quantised.
    tensorrt_options = {
        "ActivationSymmetric": True,
        "QuantizeBias": False,
        "AddQDQPairToWeight": True,
        "OpTypesToExcludeOutputQuantization": ["Conv"],
    }
    with tempfile.TemporaryDirectory() as scratch:
        source, result = Path(scratch, "source.onnx"), Path(scratch, "result.onnx")
        onnx.save(model, source)
        # It advises a preparation that would fuse layers into ones that TensorRT lacks.
        logging.disable(logging.WARNING)
        try:
            quantization.quantize_static(
                source,
                result,
                _Reader(batches),
                op_types_to_quantize=["Conv"],
                nodes_to_quantize=wide,
                per_channel=True,
                # Without VNNI, an x86 CPU's sums of full 8-bit products saturate.
                reduce_range=not for_tensorrt,
                activation_type=quantization.QuantType["QInt8" if for_tensorrt else "QUInt8"],
                extra_options=tensorrt_options if for_tensorrt else {},
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(result)
