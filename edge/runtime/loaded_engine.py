"""One TensorRT engine on the GPU, with its buffers, its stream and its CUDA graphs."""

from __future__ import annotations

import logging
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from edge.errors import EngineError, GpuError
from edge.runtime.cuda_graph import CudaGraph
from edge.runtime.manifest import Model
from edge.runtime.runner import INPUT, InputShapes
from edge.types import Floats, Picture

log = logging.getLogger(__name__)

Shape = tuple[int, ...]

NON_BLOCKING_STREAM = 1
# Launching kernels one by one costs a Jetson more than a small batch's arithmetic does.
MAX_GRAPHS = 4
# The detector's shapes depend on the cameras, so each gets a graph once it has come so often.
USUAL_AFTER_RUNS = 3
# As a share of an output's largest value: FP16's last digit.
GRAPH_TOLERANCE = 1e-3


@dataclass
class _Recording:
    """A graph holds for one shape, and only while its execution context is left as it is."""

    execution: Any
    workspace: Any
    graph: CudaGraph


class LoadedEngine:
    """For the thread that made it, while its CUDA context is current."""

    def __init__(self, trt: Any, cuda: Any, model: Model, *, with_graphs: bool) -> None:
        self._trt, self._cuda, self._model, self._with_graphs = trt, cuda, model, with_graphs
        self._stream = cuda.Stream(NON_BLOCKING_STREAM)
        self._engine: Any = None
        self._execution: Any = None
        self._pinned: dict[str, Floats] = {}
        self._device: dict[str, Any] = {}
        self._recordings: dict[Shape, _Recording] = {}
        self._runs: Counter[Shape] = Counter()

    @property
    def graphs(self) -> int:
        return len(self._recordings)

    def load(self, runtime: Any, plan: bytes) -> None:
        name, most = self._model.name, InputShapes.of(self._model.side_px).most
        self._engine = runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise EngineError(f"TensorRT refuses the engine '{name}'.")
        self._execution = self._engine.create_execution_context()
        if self._execution is None:
            raise GpuError(f"The GPU has no room for '{name}'. Stop other programs on it.")
        _set_shape(self._execution, most)
        for tensor in map(self._engine.get_tensor_name, range(self._engine.num_io_tensors)):
            size = math.prod(self._execution.get_tensor_shape(tensor))
            dtype = np.uint8 if tensor == INPUT else np.float32
            self._pinned[tensor] = self._cuda.pagelocked_empty(size, dtype)
            self._device[tensor] = self._cuda.mem_alloc(self._pinned[tensor].nbytes)
        self._bind(self._execution)
        if self._model.side_px:
            for count in range(1, most[0] + 1):
                self._try_graph((count, *most[1:]))

    def infer(self, pictures_bgr: Picture) -> dict[str, Floats]:
        shape = pictures_bgr.shape
        self._runs[shape] += 1
        if self._runs[shape] == USUAL_AFTER_RUNS and shape not in self._recordings:
            self._try_graph(shape)
        if recording := self._recordings.get(shape):
            return self._run(pictures_bgr, recording.execution, recording.graph.launch)
        return self._run_plainly(pictures_bgr)

    def free(self) -> None:
        """Frees by hand, since a traceback may keep this object alive past its context."""
        self._drop_graphs()
        self._execution = None
        self._engine = self._stream = None
        self._pinned.clear()
        self._device.clear()

    def _run_plainly(self, pictures_bgr: Picture) -> dict[str, Floats]:
        _set_shape(self._execution, pictures_bgr.shape)
        return self._run(pictures_bgr, self._execution, partial(self._enqueue, self._execution))

    def _run(
        self, pictures_bgr: Picture, execution: Any, start: Callable[[], None]
    ) -> dict[str, Floats]:
        shapes = {name: tuple(execution.get_tensor_shape(name)) for name in self._pinned}
        host = {name: self._pinned[name][: math.prod(s)].reshape(s) for name, s in shapes.items()}
        staged = host.pop(INPUT)
        staged[:] = pictures_bgr
        self._cuda.memcpy_htod_async(self._device[INPUT], staged, self._stream)
        start()
        for name, output in host.items():
            self._cuda.memcpy_dtoh_async(output, self._device[name], self._stream)
        self._stream.synchronize()
        return {name: output.copy() for name, output in host.items()}

    def _enqueue(self, execution: Any) -> None:
        if not execution.execute_async_v3(self._stream.handle):
            raise GpuError("TensorRT could not run an engine. Its own message stands above.")

    def _bind(self, execution: Any) -> None:
        for name, memory in self._device.items():
            execution.set_tensor_address(name, int(memory))

    def _try_graph(self, shape: Shape) -> None:
        """One graph that fails its proof puts this engine on the plain path for good."""
        if not self._with_graphs or self.graphs >= MAX_GRAPHS:
            return
        try:
            self._record(shape)
            self._prove(shape)
        except Exception as error:  # noqa: BLE001 - the plain path does without whatever failed
            log.warning("'%s' runs without CUDA graphs: %s", self._model.name, error)
            self._with_graphs = False
            self._drop_graphs()

    def _record(self, shape: Shape) -> None:
        strategy = self._trt.ExecutionContextAllocationStrategy.USER_MANAGED
        execution = self._engine.create_execution_context(strategy)
        _set_shape(execution, shape)
        self._bind(execution)
        size = max(1, execution.update_device_memory_size_for_shapes())
        workspace = self._cuda.mem_alloc(size)
        execution.set_device_memory(int(workspace), size)
        enqueue = partial(self._enqueue, execution)
        # The first run at a shape does set-up that cannot be recorded.
        self._run(np.zeros(shape, np.uint8), execution, enqueue)
        graph = CudaGraph(self._stream.handle, enqueue)
        self._recordings[shape] = _Recording(execution, workspace, graph)

    def _prove(self, shape: Shape) -> None:
        """On two inputs, so that outputs left over from the plain path cannot pass."""
        recording = self._recordings[shape]
        trials = [np.random.default_rng(0).integers(0, top, shape, np.uint8) for top in (256, 64)]
        for pictures, plain in zip(trials, list(map(self._run_plainly, trials)), strict=True):
            for name, found in self._run(
                pictures, recording.execution, recording.graph.launch
            ).items():
                allowed = GRAPH_TOLERANCE * np.abs(plain[name]).max()
                if not np.abs(found - plain[name]).max() <= allowed:
                    raise GpuError(f"a graph's '{name}' differs from the plain path's.")

    def _drop_graphs(self) -> None:
        while self._recordings:
            self._recordings.popitem()[1].graph.free()


def _set_shape(execution: Any, shape: Shape) -> None:
    if not execution.set_input_shape(INPUT, shape):
        raise EngineError(f"An engine does not take pictures of shape {shape}.")
