"""Opens a bundle's models on the back end that it was built for. There is no fallback."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from edge.errors import BundleError, EngineError
from edge.runtime.bundle import Bundle
from edge.runtime.graphs import with_integer_products
from edge.runtime.manifest import Model
from edge.runtime.openvino_runner import OpenVinoRunner, suits_this_cpu
from edge.runtime.runner import CALLERS, InputShapes, Runner, side_by_side, usual_threads
from edge.runtime.tensorrt_runner import Gpu, TensorRtRunner
from edge.settings.config import Config
from edge.system.jetson import is_jetson


def cpu_runner(model: Model, graph: bytes, threads: int = 0) -> Runner:
    """The reference that conversions are compared with."""
    from edge.runtime.onnx_runner import OnnxRunner

    return OnnxRunner(model.name, InputShapes.of(model.side_px), graph, threads)


def _uses_openvino(bundle: Bundle, config: Config) -> bool:
    """An INT8 graph has passed the parity gate on ONNX Runtime, and stays there."""
    return config.cpu == "auto" and bundle.manifest.precision != "int8" and suits_this_cpu()


@contextmanager
def open_runners(bundle: Bundle, config: Config) -> Iterator[dict[str, Runner]]:
    """A runner for each model, by name."""
    manifest, models = bundle.manifest, bundle.manifest.models

    def stored(model: Model) -> bytes:
        return bundle.read(model.engine.file if model.engine else model.onnx)

    def on_cpu(model: Model) -> Runner:
        graph, threads = stored(model), config.threads or usual_threads(CALLERS)
        if model.integer_products and config.cpu == "auto":
            return cpu_runner(model, with_integer_products(graph), threads)
        if not _uses_openvino(bundle, config):
            return cpu_runner(model, graph, threads)
        return OpenVinoRunner(model.name, InputShapes.of(model.side_px), graph, threads)

    if manifest.engines is None:
        if manifest.target == "jetson" and is_jetson():
            raise BundleError(f"{bundle.folder} has no engines yet. {bundle.rebuild_advice}")
        yield {runner.name: runner for runner in side_by_side(on_cpu, models)}
        return
    plans = {model.name: stored(model) for model in models}
    try:
        with Gpu(manifest.engines) as gpu:
            yield {m.name: TensorRtRunner(m, plans.pop(m.name), gpu) for m in models}
    except EngineError as error:
        raise BundleError(f"{error} {bundle.rebuild_advice}") from None


def backend_name(bundle: Bundle, config: Config) -> str:
    engines = [model.engine for model in bundle.manifest.models if model.engine]
    precisions = " and ".join(sorted({engine.precision.upper() for engine in engines}))
    if bundle.manifest.engines:
        return f"TensorRT {precisions}"
    if _uses_openvino(bundle, config):
        return "OpenVINO on the CPU"
    return "ONNX Runtime on the CPU" + (f", in {precisions}" if engines else "")
