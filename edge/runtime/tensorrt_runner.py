"""The GPU back end: TensorRT engines, run through pycuda."""

from __future__ import annotations

import importlib
import math
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from edge.errors import EngineError, GpuError
from edge.runtime.manifest import EngineBuild, Model
from edge.runtime.runner import INPUT, InputShapes, Runner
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


class Gpu:
    """The one thread that touches CUDA, and all that it owns.

    pycuda's contexts belong to a thread: no other can use or free its objects, and a context
    still pushed at exit aborts the process.
    """

    def __init__(self, build: EngineBuild) -> None:
        self._build, self.name = build, ""
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="gpu")
        self._engines: dict[str, _Engine] = {}
        self._context: Any = None
        self._stream: Any = None
        self._runtime: Any = None

    def __enter__(self) -> Gpu:
        try:
            self._thread.submit(self._open).result()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._thread:
            self._thread.submit(self._close).result()

    def load(self, model: Model, plan: bytes) -> None:
        self._thread.submit(self._load, model, plan).result()

    def infer(self, name: str, pictures_bgr: Picture) -> dict[str, Floats]:
        return self._thread.submit(lambda: self._engines[name].infer(pictures_bgr)).result()

    def _open(self) -> None:
        build = self._build
        trt = import_tensorrt(build.library)
        if trt.__version__ != build.version:
            raise EngineError(
                f"The engines were built by {build.library} {build.version}, and this machine has "
                f"{trt.__version__}."
            )
        self._cuda, device = first_gpu()
        self.name = gpu_name(device)
        if build.gpu not in (None, self.name):
            raise EngineError(f"The engines are for {build.gpu}, not {self.name}.")
        # The primary context is the one that TensorRT's own CUDA calls use.
        context = device.retain_primary_context()
        context.push()
        self._context = context
        self._stream = self._cuda.Stream()
        self._runtime = trt.Runtime(tensorrt_logger(build.library))

    def _load(self, model: Model, plan: bytes) -> None:
        engine = self._engines[model.name] = _Engine(self._cuda, self._stream)
        engine.load(self._runtime, model, plan)

    def _close(self) -> None:
        if self._context is None:
            return
        try:
            for engine in self._engines.values():
                engine.free()
        finally:
            self._runtime = self._stream = None
            self._context.pop()
            self._context = None


class _Engine:
    """An engine with pinned and device buffers for its largest batch. GPU thread only."""

    def __init__(self, cuda: Any, stream: Any) -> None:
        self._cuda, self._stream = cuda, stream
        self._engine: Any = None
        self._execution: Any = None
        self._pinned: dict[str, Floats] = {}
        self._device: dict[str, Any] = {}

    def load(self, runtime: Any, model: Model, plan: bytes) -> None:
        self._engine = runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise EngineError(f"TensorRT refuses the engine '{model.name}'.")
        self._execution = self._engine.create_execution_context()
        if self._execution is None:
            raise GpuError(f"The GPU has no room for '{model.name}'. Stop other programs on it.")
        self._set_shape(InputShapes.of(model.side_px).most)
        for index in range(self._engine.num_io_tensors):
            name = self._engine.get_tensor_name(index)
            size = math.prod(self._shape(name))
            dtype = np.uint8 if name == INPUT else np.float32
            self._pinned[name] = self._cuda.pagelocked_empty(size, dtype)
            self._device[name] = self._cuda.mem_alloc(self._pinned[name].nbytes)
            self._execution.set_tensor_address(name, int(self._device[name]))

    def infer(self, pictures_bgr: Picture) -> dict[str, Floats]:
        self._set_shape(pictures_bgr.shape)
        self._host(INPUT)[:] = pictures_bgr
        self._cuda.memcpy_htod_async(self._device[INPUT], self._host(INPUT), self._stream)
        if not self._execution.execute_async_v3(self._stream.handle):
            raise GpuError("TensorRT could not run an engine. Its own message stands above.")
        outputs = [name for name in self._pinned if name != INPUT]
        for name in outputs:
            self._cuda.memcpy_dtoh_async(self._host(name), self._device[name], self._stream)
        self._stream.synchronize()
        return {name: self._host(name).copy() for name in outputs}

    def free(self) -> None:
        """Frees by hand, since a traceback may keep this object alive past its context."""
        self._execution = None
        self._engine = self._stream = None
        self._pinned.clear()
        self._device.clear()

    def _set_shape(self, shape: tuple[int, ...]) -> None:
        if not self._execution.set_input_shape(INPUT, shape):
            raise EngineError(f"An engine does not take pictures of shape {shape}.")

    def _shape(self, name: str) -> tuple[int, ...]:
        return tuple(self._execution.get_tensor_shape(name))

    def _host(self, name: str) -> Floats:
        shape = self._shape(name)
        return self._pinned[name][: math.prod(shape)].reshape(shape)


class TensorRtRunner(Runner):
    """May be called from any thread."""

    def __init__(self, model: Model, plan: bytes, gpu: Gpu) -> None:
        super().__init__(model.name, InputShapes.of(model.side_px), gpu.name)
        self._gpu = gpu
        gpu.load(model, plan)

    def _run_batch(self, pictures_bgr: Picture) -> dict[str, Floats]:
        return self._gpu.infer(self.name, pictures_bgr)
