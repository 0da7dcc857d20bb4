"""The back end for x86 CPUs that have bfloat16."""

from __future__ import annotations

import platform
import sys
import threading
from functools import cache
from importlib import import_module
from typing import Any

from edge.runtime.runner import InputShapes, Runner
from edge.types import Floats, Picture

# Where setup.py installs it.
HAS_OPENVINO = platform.machine() in ("x86_64", "AMD64") and sys.platform != "darwin"


@cache
def _core() -> Any:
    # Importing OpenVINO imports its converter, which reports its use to Intel.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    return import_module("openvino").Core()


def suits_this_cpu() -> bool:
    """OpenVINO is twice as fast as ONNX Runtime with bfloat16, and the slower without."""
    return HAS_OPENVINO and "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class OpenVinoRunner(Runner):
    """May be called from any thread."""

    def __init__(self, name: str, shapes: InputShapes, graph: bytes, threads: int) -> None:
        is_classifier = shapes.least[1:] == shapes.most[1:]
        options: dict[str, object] = {
            # With two, OpenVINO 2026.4 and .5 sometimes give NaN or wrong values.
            "NUM_STREAMS": 1,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        model = _core().read_model(graph)
        if is_classifier:
            # A CPU gains more from a fixed shape than from a batch.
            shapes = InputShapes(shapes.least, shapes.least, shapes.least)
            model.reshape(list(shapes.least))
            # The detector passes the parity gate in bfloat16. MobileNet does not.
            options["INFERENCE_PRECISION_HINT"] = "f32"
        super().__init__(name, shapes)
        # An output may have inner names beside its own.
        self._outputs = [min(output.get_names(), key=len) for output in model.outputs]
        self._request = _core().compile_model(model, "CPU", options).create_infer_request()
        self._turn, self._busy = threading.Lock(), threading.Lock()

    def _run_batch(self, pictures_bgr: Picture) -> dict[str, Floats]:
        # A plain lock would let a caller with many pictures keep it from one with a deadline.
        with self._turn:
            self._busy.acquire()
        try:
            outputs = self._request.infer([pictures_bgr]).to_tuple()
        finally:
            self._busy.release()
        return dict(zip(self._outputs, outputs, strict=True))
