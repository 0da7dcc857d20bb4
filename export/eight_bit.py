"""Quantises a graph's convolutions, with ranges from the user's own pictures."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import onnx
from onnxruntime import quantization

from edge.runtime.runner import INPUT
from edge.types import Picture

# A narrower convolution costs nothing, and rounding hurts it most.
MIN_QUANTISED_CHANNELS = 16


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
