"""A slow back end that needs nothing compiled for the CPU: ONNX's own evaluator."""

from __future__ import annotations

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from edge.runtime.graphs import expanded
from edge.runtime.runner import INPUT, InputShapes, Runner
from edge.types import Floats, Picture


class NumpyRunner(Runner):
    def __init__(self, name: str, shapes: InputShapes, graph: bytes) -> None:
        # One picture at a time, since the evaluator holds on to every layer's values.
        super().__init__(name, InputShapes(shapes.least, shapes.least, (1, *shapes.most[1:])))
        self._evaluator = ReferenceEvaluator(expanded(onnx.load_from_string(graph)))

    def _run_batch(self, pictures_bgr: Picture) -> dict[str, Floats]:
        # Its sigmoid overflows in the branch that it does not use.
        with np.errstate(all="ignore"):
            outputs = self._evaluator.run(None, {INPUT: pictures_bgr})
        names = self._evaluator.output_names
        return {n: np.asarray(rows, np.float32) for n, rows in zip(names, outputs, strict=True)}
