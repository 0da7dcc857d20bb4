"""Opens a bundle's models on the back end that it was built for. There is no fallback."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from edge.errors import BundleError, ConfigError, EngineError
from edge.runtime.bundle import Bundle
from edge.runtime.graphs import with_integer_products
from edge.runtime.manifest import Model
from edge.runtime.openvino_runner import OpenVinoRunner, suits_this_cpu
from edge.runtime.runner import CALLERS, InputShapes, Runner, side_by_side, usual_threads
from edge.runtime.tensorrt_runner import TensorRtRunner
from edge.settings.config import Config
from edge.system.jetson import is_jetson


@cache
def onnx_runtime_starts() -> bool:
    """On a Jetson it aborts the process if the power mode has taken CPU cores offline."""
    if not is_jetson():
        return True
    trial = [sys.executable, "-c", "import onnxruntime"]
    return subprocess.run(trial, capture_output=True).returncode == 0


def require_onnx_runtime(purpose: str) -> None:
    if not onnx_runtime_starts():
        raise ConfigError(
            f"{purpose} needs ONNX Runtime, which does not start on this Jetson. It aborts while "
            "CPU cores are offline: choose a power mode with all of them, with sudo nvpmodel. "
            "FP16 engines work without it."
        )


def cpu_runner(model: Model, graph: bytes, threads: int = 0) -> Runner:
    require_onnx_runtime("Running a model on the CPU")
    from edge.runtime.onnx_runner import OnnxRunner

    return OnnxRunner(model.name, InputShapes.of(model.side_px), graph, threads)


def reference_runner(model: Model, graph: bytes) -> Runner:
    """What conversions are compared with: plain FP32, on any machine."""
    if onnx_runtime_starts():
        return cpu_runner(model, graph)
    from edge.runtime.numpy_runner import NumpyRunner

    return NumpyRunner(model.name, InputShapes.of(model.side_px), graph)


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
        with ExitStack() as opened:
            build, graphs = manifest.engines, config.cuda_graphs
            yield {
                m.name: opened.enter_context(TensorRtRunner(m, plans.pop(m.name), build, graphs))
                for m in models
            }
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
