"""CUDA graphs, which pycuda lacks, from the driver's own library."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import byref, c_ulonglong, c_void_p
from functools import cache

from edge.errors import GpuError

# Other threads go on using CUDA while this one records.
THREAD_LOCAL_CAPTURE = 1


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: object) -> None:
    if code := getattr(_driver(), function)(*arguments):
        raise GpuError(f"{function} gave CUDA's error {code}.")


class CudaGraph:
    """All that `enqueue` puts on a stream, recorded once and then launched in one call."""

    def __init__(self, stream_handle: int, enqueue: Callable[[], None]) -> None:
        self._stream, self._launchable, recorded = c_void_p(stream_handle), c_void_p(), c_void_p()
        _call("cuStreamBeginCapture_v2", self._stream, THREAD_LOCAL_CAPTURE)
        try:
            enqueue()
        finally:
            _call("cuStreamEndCapture", self._stream, byref(recorded))
        try:
            _call("cuGraphInstantiateWithFlags", byref(self._launchable), recorded, c_ulonglong(0))
        finally:
            _call("cuGraphDestroy", recorded)

    def launch(self) -> None:
        _call("cuGraphLaunch", self._launchable, self._stream)

    def free(self) -> None:
        _call("cuGraphExecDestroy", self._launchable)
