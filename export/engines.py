"""ONNX to TensorRT engines. One code path serves TensorRT 10.3 to 11 and TensorRT for RTX."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress, TaskID, TimeElapsedColumn

from edge.errors import BuildError, EngineError
from edge.files import sha256, write_whole
from edge.runtime.manifest import EngineBuild, Library
from edge.runtime.runner import InputShapes
from edge.runtime.tensorrt_runner import first_gpu, gpu_name, import_tensorrt, tensorrt_logger

# A Jetson's GPU shares its memory with everything else.
WORKSPACE_BYTES = 1 << 30


def describe_builder() -> EngineBuild:
    """The TensorRT on this machine: the standard one if there is a choice."""
    only_rtx = find_spec("tensorrt_rtx") and not find_spec("tensorrt")
    library: Library = "tensorrt_rtx" if only_rtx else "tensorrt"
    version = import_tensorrt(library).__version__
    # TensorRT for RTX builds for no card in particular, and finishes the engine as it loads.
    gpu = None if only_rtx else gpu_name(first_gpu()[1])
    return EngineBuild(library=library, version=version, gpu=gpu)


def build_engine(
    build: EngineBuild, graph: bytes, shapes: InputShapes, cache_folder: Path
) -> bytes:
    """Strongly typed: every layer runs at the precision that the graph gives it."""
    trt, logger = import_tensorrt(build.library), tensorrt_logger(build.library)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        faults = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise EngineError(f"TensorRT cannot parse it: {faults}")
    profile = builder.create_optimization_profile()
    profile.set_shape(network.get_input(0).name, shapes.least, shapes.usual, shapes.most)
    config = builder.create_builder_config()
    config.add_optimization_profile(profile)
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    # Timings hold for one TensorRT and one GPU. TensorRT for RTX times nothing.
    cache_file, cache = cache_folder / f"timings-{sha256(str(build).encode())[:16]}", None
    if build.gpu:
        cache = config.create_timing_cache(cache_file.read_bytes() if cache_file.exists() else b"")
        config.set_timing_cache(cache, ignore_mismatch=False)
    columns = (*Progress.get_default_columns()[:2], TimeElapsedColumn())
    hidden = not sys.stderr.isatty()
    bars = Progress(*columns, console=Console(stderr=True), transient=True, disable=hidden)
    with _deferred_interrupt() as interrupted, bars:
        # Held by name, since TensorRT keeps only a pointer to it.
        monitor = _monitor(trt, bars, interrupted)
        config.progress_monitor = monitor
        plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise BuildError("TensorRT cannot build it. Its own message stands above.")
    if cache is not None:
        write_whole(cache_file, bytes(cache.serialize()))
    return bytes(plan)


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl+C is raised once TensorRT has returned, since it swallows what its callbacks raise."""
    interrupted = threading.Event()
    usual = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, usual)
    if interrupted.is_set():
        raise KeyboardInterrupt


def _monitor(trt: Any, bars: Progress, interrupted: threading.Event) -> Any:
    """A bar for each phase of a build, which on a Jetson takes minutes."""
    tasks: dict[str, TaskID] = {}

    class Monitor(trt.IProgressMonitor):  # type: ignore[misc]
        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            tasks[phase_name] = bars.add_task(phase_name, total=num_steps)

        def step_complete(self, phase_name: str, step: int) -> bool:
            if phase_name in tasks:
                bars.update(tasks[phase_name], completed=step + 1)
            return not interrupted.is_set()

        def phase_finish(self, phase_name: str) -> None:
            if phase_name in tasks:
                bars.remove_task(tasks.pop(phase_name))

    return Monitor()
