"""PyTorch networks to ONNX."""

from __future__ import annotations

import io
import warnings

import numpy as np
import onnx
import torch
from torch import nn

from edge.errors import BundleError
from edge.runtime.onnx_runner import OnnxRunner
from edge.runtime.runner import INPUT, InputShapes
from export.checkpoints import Design

# The newest that every supported TensorRT parses, and the first with LayerNormalization.
OPSET = 17
OUTPUTS = {
    "detector": ["scores", "distances"],
    "variety": ["logits", "fruit_logit"],
    "grade": ["logits", "heat"],
}


def to_onnx(design: Design, network: nn.Module) -> onnx.ModelProto:
    """The network's graph, checked against the network at a shape that it was not traced with."""
    outputs = OUTPUTS[design.role]
    if design.side_px is None:
        traced_shape, other_shape = (1, 64, 96, 3), (1, 160, 128, 3)
        axes = {INPUT: {1: "height", 2: "width"}} | {name: {1: "cells"} for name in outputs}
    else:
        traced_shape, other_shape = ((count, design.side_px, design.side_px, 3) for count in (2, 3))
        axes = {name: {0: "pictures"} for name in (INPUT, *outputs)}
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # The newer exporter starts at opset 18.
        torch.onnx.export(
            network.eval(),
            (torch.zeros(traced_shape, dtype=torch.uint8),),
            buffer,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    _compare(design, network, buffer.getvalue(), other_shape)
    return onnx.load_from_string(buffer.getvalue())


def _compare(design: Design, network: nn.Module, graph: bytes, shape: tuple[int, ...]) -> None:
    pictures = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    with torch.inference_mode():
        expected = network(torch.from_numpy(pictures))
    found = OnnxRunner(design.name, InputShapes.of(design.side_px), graph).run(pictures)
    for name, wanted in zip(OUTPUTS[design.role], expected, strict=True):
        if not np.allclose(found[name], wanted.numpy(), atol=5e-3):
            raise BundleError(f"As ONNX, {design.name} gives another '{name}' than in PyTorch.")
