"""The back end for any CPU, and the reference for the others: plain FP32."""

from __future__ import annotations

import onnxruntime

from edge.runtime.runner import INPUT, InputShapes, Runner, usual_threads
from edge.types import Floats, Picture


class OnnxRunner(Runner):
    def __init__(self, name: str, shapes: InputShapes, graph: bytes, threads: int = 0) -> None:
        super().__init__(name, shapes)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or usual_threads()
        # Idle threads that spin would take the cores from the other models and from decoding.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._outputs = [output.name for output in self._session.get_outputs()]

    def _run_batch(self, pictures_bgr: Picture) -> dict[str, Floats]:
        outputs = self._session.run(self._outputs, {INPUT: pictures_bgr})
        return dict(zip(self._outputs, outputs, strict=True))
