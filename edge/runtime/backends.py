"""Opens a bundle's models on the back end that it was built for. There is no fallback."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from edge.errors import BundleError
from edge.runtime.bundle import REMEDY, Bundle
from edge.runtime.onnx_runner import OnnxRunner
from edge.runtime.runner import InputShapes, Runner
from edge.runtime.tensorrt_runner import Gpu, TensorRtRunner


@contextmanager
def open_runners(bundle: Bundle, threads: int = 0) -> Iterator[dict[str, Runner]]:
    """A runner for each model, by name."""
    manifest = bundle.manifest
    if manifest.engines is None:
        yield {
            m.name: OnnxRunner(m.name, InputShapes.of(m.side_px), bundle.read(m.onnx), threads)
            for m in manifest.models
        }
        return
    plans = {m.name: bundle.read(m.engine) for m in manifest.models if m.engine}
    if len(plans) < len(manifest.models):
        raise BundleError(f"{bundle.folder} has engines for only some of its models. {REMEDY}")
    with Gpu(manifest.engines) as gpu:
        yield {m.name: TensorRtRunner(m, plans.pop(m.name), gpu) for m in manifest.models}


def backend_name(bundle: Bundle) -> str:
    return "ONNX Runtime on the CPU" if bundle.manifest.engines is None else "TensorRT FP16"
