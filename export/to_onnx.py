"""PyTorch networks to ONNX."""

from __future__ import annotations

import io
import warnings

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from edge.errors import BundleError
from edge.parity.known import known_pictures
from edge.runtime.onnx_runner import OnnxRunner
from edge.runtime.runner import INPUT, InputShapes
from export.checkpoints import Design

# The newest that every supported TensorRT parses, and the first with LayerNormalization.
OPSET = 17
HEAD_OUTPUTS = ["logits", "heat"]
OUTPUTS = {
    "detector": ["scores", "distances"],
    "variety": ["logits", "fruit_logit", "embedding"],
    "encoder": ["embedding"],
    "skin": ["masks"],
}
# Of an output's largest value. Far less than could change a decision.
MAX_RELATIVE_ERROR = 1e-3


def to_onnx(design: Design, network: nn.Module, outputs: list[str] | None = None) -> bytes:
    """The network's graph, checked against it on fruit, at a shape that it was not traced with."""
    outputs = outputs or OUTPUTS.get(design.role, HEAD_OUTPUTS)
    if design.side_px is None:
        traced_shape = (1, 64, 96, 3)
        axes = {INPUT: {1: "height", 2: "width"}} | {name: {1: "cells"} for name in outputs}
    else:
        traced_shape = (1, design.side_px, design.side_px, 3)
        axes = {name: {0: "pictures"} for name in (INPUT, *outputs)}
    buffer = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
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
    graph, pictures = buffer.getvalue(), known_pictures(design.side_px)
    found = OnnxRunner(design.name, InputShapes.of(design.side_px), graph).run(pictures)
    with torch.inference_mode():
        expected = [output.numpy() for output in network(torch.from_numpy(pictures))]
    for name, wanted in zip(outputs, expected, strict=True):
        if np.abs(found[name] - wanted).max() > MAX_RELATIVE_ERROR * max(1, np.abs(wanted).max()):
            raise BundleError(f"As ONNX, {design.name} gives another '{name}' than in PyTorch.")
    return graph


def gmacs(design: Design, network: nn.Module) -> float:
    """Billions of multiply-adds for one of a classifier's pictures."""
    if design.side_px is None:
        return 0
    picture = torch.zeros(1, design.side_px, design.side_px, 3, dtype=torch.uint8)
    # The counter cannot see into the fused kinds of attention.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network(picture.to(next(network.parameters()).device))
    return round(float(counter.get_total_flops()) / 2e9, 3)
