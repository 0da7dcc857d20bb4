"""ONNX to TensorRT engines. One code path serves TensorRT 10, 11 and TensorRT for RTX."""

from __future__ import annotations

from importlib.util import find_spec

import onnx

from edge.errors import BundleError
from edge.manifest import EngineBuild, Library
from edge.runtime.runner import INPUT, InputShapes
from edge.runtime.tensorrt_runner import first_gpu, import_tensorrt, tensorrt_logger
from export.graphs import half_precision

# A Jetson's GPU shares its memory with everything else.
WORKSPACE_BYTES = 1 << 30


def describe_builder() -> EngineBuild:
    """The TensorRT on this machine: the standard one if there is a choice."""
    only_rtx = find_spec("tensorrt_rtx") and not find_spec("tensorrt")
    library: Library = "tensorrt_rtx" if only_rtx else "tensorrt"
    version = import_tensorrt(library).__version__
    # TensorRT for RTX builds for no card in particular, and finishes the engine as it loads.
    gpu = None if only_rtx else first_gpu()[1].name()
    return EngineBuild(library=library, version=version, gpu=gpu)


def build_engine(build: EngineBuild, name: str, graph: bytes, shapes: InputShapes) -> bytes:
    trt, logger = import_tensorrt(build.library), tensorrt_logger(build.library)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    half = half_precision(onnx.load_from_string(graph)).SerializeToString()
    if not parser.parse(half):
        faults = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise BundleError(f"TensorRT cannot parse '{name}': {faults}")
    profile = builder.create_optimization_profile()
    profile.set_shape(INPUT, shapes.least, shapes.usual, shapes.most)
    config = builder.create_builder_config()
    config.add_optimization_profile(profile)
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise BundleError(f"TensorRT cannot build '{name}'. Its own message stands above.")
    return bytes(plan)
