"""The GPU back end: TensorRT engines, run through pycuda."""

from __future__ import annotations

import importlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from typing import Any

from edge.errors import EngineError, GpuError
from edge.runtime.loaded_engine import LoadedEngine
from edge.runtime.manifest import EngineBuild, Model
from edge.runtime.runner import InputShapes, Runner
from edge.types import Floats, Picture


def import_tensorrt(library: str) -> Any:
    try:
        return importlib.import_module(library)
    except ImportError as error:
        raise GpuError(
            f"Cannot load {library}: {error}. On a desktop, pip install '.[cuda]'. On a Jetson, "
            "make the venv with --system-site-packages, so that it sees JetPack's TensorRT."
        ) from None


@cache
def tensorrt_logger(library: str) -> Any:
    """TensorRT keeps the first logger that it is given for the life of the process."""
    trt = import_tensorrt(library)
    return trt.Logger(trt.Logger.ERROR)


def first_gpu() -> tuple[Any, Any]:
    """pycuda's driver module and its first device."""
    try:
        cuda = importlib.import_module("pycuda.driver")
    except ImportError as error:
        raise GpuError(
            f"Cannot load pycuda: {error}. Engines need an NVIDIA GPU with its driver, and pip "
            "install '.[cuda]' or '.[jetson]'. Without a GPU, use a bundle for --target cpu."
        ) from None
    try:
        cuda.init()
        return cuda, cuda.Device(0)
    except cuda.Error as error:
        raise GpuError(
            f"CUDA finds no GPU: {error}. Check the driver, and on a Jetson that this user is in "
            "the groups video and render."
        ) from None


def gpu_name(device: Any) -> str:
    """Every Orin calls itself Orin, yet an engine of one does not suit another."""
    major, minor = device.compute_capability()
    return (
        f"{device.name()} (compute {major}.{minor}, {device.multiprocessor_count} multiprocessors)"
    )


class TensorRtRunner(Runner):
    """May be called from any thread, once it has been entered.

    Each has a thread and a stream of its own, so one model's copies overlap another's arithmetic.
    pycuda's contexts belong to a thread: no other can use or free its objects, and a context still
    pushed at exit aborts the process.
    """

    def __init__(self, model: Model, plan: bytes, build: EngineBuild, graphs: bool = False) -> None:
        super().__init__(model.name, InputShapes.of(model.side_px))
        self._model, self._plan, self._build, self._graphs = model, plan, build, graphs
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=f"gpu-{model.name}")
        self._owned = ExitStack()
        self._runtime: Any = None

    def __enter__(self) -> TensorRtRunner:
        try:
            self._thread.submit(self._open).result()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._thread:
            self._thread.submit(self._owned.close).result()

    def _run_batch(self, pictures_bgr: Picture) -> dict[str, Floats]:
        return self._thread.submit(self.engine.infer, pictures_bgr).result()

    def _open(self) -> None:
        build = self._build
        trt = import_tensorrt(build.library)
        if trt.__version__ != build.version:
            raise EngineError(
                f"The engines were built by {build.library} {build.version}, and this machine has "
                f"{trt.__version__}."
            )
        cuda, device = first_gpu()
        self.device = gpu_name(device)
        if build.gpu not in (None, self.device):
            raise EngineError(
                f"The engines are for {build.gpu}, not {self.device}. On a Jetson, the power mode "
                "sets the number of multiprocessors."
            )
        # The primary context is the one that TensorRT's own CUDA calls use.
        context = device.retain_primary_context()
        context.push()
        self._owned.callback(context.pop)
        self._runtime = trt.Runtime(tensorrt_logger(build.library))
        self._owned.callback(setattr, self, "_runtime", None)
        self.engine = LoadedEngine(trt, cuda, self._model, with_graphs=self._graphs)
        self._owned.callback(self.engine.free)
        plan, self._plan = self._plan, b""
        self.engine.load(self._runtime, plan)
