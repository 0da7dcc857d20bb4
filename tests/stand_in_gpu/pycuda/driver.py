"""Stands in for pycuda where there is no GPU. It keeps the real one's rules on threads."""

import atexit
import ctypes
import os
import threading

import numpy as np

MEMORY = {}
_owners = []


class Error(Exception):
    pass


def require_context():
    if threading.get_ident() not in _owners:
        raise Error("no context is current on this thread")


@atexit.register
def _abort_if_a_context_is_left():
    if _owners:
        os.abort()


def init():
    pass


class _Context:
    def push(self):
        _owners.append(threading.get_ident())

    def pop(self):
        _owners.remove(threading.get_ident())


class Device:
    multiprocessor_count = int(os.environ.get("STAND_IN_MULTIPROCESSORS", 8))

    def __init__(self, index):
        pass

    def name(self):
        return "Stand-in"

    def compute_capability(self):
        return 8, 7

    def retain_primary_context(self):
        return _Context()


class Stream:
    def __init__(self, flags):
        self.handle = id(self)

    def synchronize(self):
        require_context()


def pagelocked_empty(size, dtype):
    require_context()
    return np.empty(size, dtype)


def mem_alloc(size):
    require_context()
    memory = np.zeros(size, np.uint8)
    MEMORY[id(memory)] = memory
    return id(memory)


def memcpy_htod_async(address, host, stream):
    require_context()
    MEMORY[address][: host.nbytes] = host.view(np.uint8).ravel()


def memcpy_dtoh_async(host, address, stream):
    require_context()
    host.view(np.uint8).ravel()[:] = MEMORY[address][: host.nbytes]


def enqueue(stream, work):
    """Does the work, unless the stream is being recorded."""
    require_context()
    if stream in _Library.recording:
        _Library.recording[stream].append(work)
    else:
        work()


class _Library:
    """libcuda's graphs. With STAND_IN_GRAPHS they are refused, or launch nothing when empty."""

    recording, graphs = {}, {}

    def __getattr__(self, name):
        if os.environ.get("STAND_IN_GRAPHS") == "refused":
            return lambda *_: 900
        calls = {
            "cuStreamBeginCapture_v2": lambda stream, _: self.recording.update({stream.value: []}),
            "cuStreamEndCapture": lambda s, out: self._keep(self.recording.pop(s.value), out),
            "cuGraphInstantiateWithFlags": lambda out, g, _: self._keep(self.graphs[g.value], out),
            "cuGraphLaunch": self._launch,
        }
        return calls.get(name, lambda graph: self.graphs.__delitem__(graph.value))

    def _keep(self, works, out):
        kept = list(works)
        out._obj.value, self.graphs[id(kept)] = id(kept), kept

    def _launch(self, graph, stream):
        for work in (
            [] if os.environ.get("STAND_IN_GRAPHS") == "empty" else self.graphs[graph.value]
        ):
            enqueue(stream.value, work)


_real_library = ctypes.CDLL
ctypes.CDLL = lambda name, *a, **k: (
    _Library() if name == "libcuda.so.1" else _real_library(name, *a, **k)
)
