"""Stands in for standard TensorRT: its engine is the graph itself, run by ONNX Runtime.

It shows what edge-grade does with an engine, sound or not. It shows nothing of TensorRT.
STAND_IN_FAULT spoils the FP16 engines of heads: nan, wrong, or drifting in large batches.
"""

import copy
import math
import os
import sys
import time
from types import SimpleNamespace

import numpy as np
from onnx.reference import ReferenceEvaluator
from pycuda import driver

__version__ = os.environ.get("STAND_IN_VERSION", "10.3.0")
NetworkDefinitionCreationFlag = SimpleNamespace(STRONGLY_TYPED=1)
MemoryPoolType = SimpleNamespace(WORKSPACE=0)
ExecutionContextAllocationStrategy = SimpleNamespace(USER_MANAGED=2)
IProgressMonitor = object


class Logger:
    ERROR = 1

    def __init__(self, severity):
        pass


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse(self, graph):
        self._network.graph = graph
        return True


class _Config(SimpleNamespace):
    def add_optimization_profile(self, profile):
        pass

    def set_memory_pool_limit(self, pool, size):
        pass

    def create_timing_cache(self, content):
        return SimpleNamespace(serialize=lambda: content + b"timed\n")

    def set_timing_cache(self, cache, ignore_mismatch):
        return True


class Builder:
    def __init__(self, logger):
        pass

    def create_network(self, flags):
        return SimpleNamespace(get_input=lambda _: SimpleNamespace(name="pictures_bgr"))

    def create_optimization_profile(self):
        return SimpleNamespace(set_shape=lambda *_: None)

    def create_builder_config(self):
        return _Config()

    def build_serialized_network(self, network, config):
        while b"heat" in network.graph and "STAND_IN_STALLS" in os.environ:
            # As the real one does, it takes an exception in the monitor for a request to stop.
            try:
                print("Stalled", file=sys.stderr, flush=True)
                time.sleep(0.1)
                if not config.progress_monitor.step_complete("stalled", 0):
                    return None
            except KeyboardInterrupt:
                return None
        if b"heat.half" in network.graph and "STAND_IN_OUT_OF_MEMORY" in os.environ:
            return None
        return network.graph + __version__.encode().ljust(16)


class Runtime:
    def __init__(self, logger):
        pass

    def deserialize_cuda_engine(self, plan):
        driver.require_context()
        return _Engine(plan[:-16]) if plan[-16:].strip() == __version__.encode() else None


class _Engine:
    def __init__(self, graph):
        if "STAND_IN_NUMPY" in os.environ:
            self._session = ReferenceEvaluator(graph)
            outputs = self._session.output_names
        else:
            import onnxruntime

            self._session = onnxruntime.InferenceSession(graph)
            outputs = [output.name for output in self._session.get_outputs()]
        self._tensors = ["pictures_bgr", *outputs]
        self.num_io_tensors = len(self._tensors)
        is_half_head = b"heat.half" in graph
        self._fault = os.environ.get("STAND_IN_FAULT") if is_half_head else None
        self._addresses, self._shape = {}, ()

    def create_execution_context(self, strategy=None):
        execution = copy.copy(self)
        execution._addresses, execution._has_memory = {}, strategy is None
        return execution

    def update_device_memory_size_for_shapes(self):
        return 100

    def set_device_memory(self, address, size):
        self._has_memory = len(driver.MEMORY[address]) >= size

    def get_tensor_name(self, index):
        return self._tensors[index]

    def set_input_shape(self, name, shape):
        self._shape = tuple(shape)
        return True

    def get_tensor_shape(self, name):
        count, height, width, _ = self._shape
        cells = sum(height * width // stride**2 for stride in (8, 16, 32))
        fixed = {"pictures_bgr": self._shape, "scores": (1, cells), "distances": (1, cells, 4)}
        if name not in fixed and not hasattr(self, "_rows"):
            blank = {"pictures_bgr": np.zeros((1, *self._shape[1:]), np.uint8)}
            self._rows = dict(
                zip(list(self._tensors)[1:], self._session.run(None, blank), strict=True)
            )
        return fixed.get(name) or (count, *self._rows[name].shape[1:])

    def set_tensor_address(self, name, address):
        self._addresses[name] = address

    def execute_async_v3(self, stream):
        driver.enqueue(stream, self._execute)
        return self._has_memory

    def _execute(self):
        source, *names = self._tensors
        pictures = driver.MEMORY[self._addresses[source]][: math.prod(self._shape)]
        outputs = self._session.run(names, {source: pictures.reshape(self._shape)})
        drifts = len(pictures) > 4 * math.prod(self._shape[1:])
        factors = {"nan": np.nan, "wrong": -1, "drifting": 0.1 if drifts else 1}
        for name, output in zip(names, outputs, strict=True):
            spoilt = output * np.float32(factors.get(self._fault, 1))
            driver.MEMORY[self._addresses[name]][: output.nbytes] = spoilt.view(np.uint8).ravel()
