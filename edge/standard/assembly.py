"""Puts the standard bundle together, once, from the package's parts and the published weights."""

from __future__ import annotations

import logging
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from filelock import FileLock
from onnx.external_data_helper import ExternalDataInfo, uses_external_data
from platformdirs import user_cache_path

from edge.errors import BundleError
from edge.files import sha256, write_whole
from edge.runtime.bundle import MANIFEST_FILE, STARTER, Bundle, sealed
from edge.runtime.graphs import compacted
from edge.runtime.manifest import File
from edge.standard.published import TOWER, published_weights
from edge.types import Floats

log = logging.getLogger(__name__)

# A bundle but for the starter's files, and for the encoder's large matrices.
PARTS = Path(__file__).with_name("parts")


def standard_bundle(weights: Path | None) -> Bundle:
    """`weights` is a folder with the published file. Without one, that is fetched on first need."""
    parts, cache = Bundle.open(PARTS), user_cache_path("edge-grade")
    folder = cache / f"standard-{parts.fingerprint}"
    if bundle := _if_whole(folder):
        return bundle
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "lock"):
            if not _if_whole(folder):
                _assemble(parts, published_weights(weights, cache), folder)
    except OSError as error:
        raise BundleError(
            f"The standard bundle cannot be kept in {cache}: {error.strerror}. It needs 500 MB. "
            "Set XDG_CACHE_HOME to another folder, or name a bundle that edge-export wrote."
        ) from None
    return Bundle.open(folder)


def filled(skeleton: bytes, published: Path) -> bytes:
    """The graph with its large matrices, of which the skeleton holds only the places."""
    model = onnx.load_from_string(skeleton)
    # PyTorch's layers hold the transpose of what MatMul takes.
    transposed = {node.input[1] for node in model.graph.node if node.op_type == "MatMul"}
    start = published.stat().st_size - TOWER.size

    def weights_of(tensor: onnx.TensorProto) -> Floats:
        if not uses_external_data(tensor):
            return onnx.numpy_helper.to_array(tensor)
        offset = start + (ExternalDataInfo(tensor).offset or 0)
        values = np.fromfile(published, "<f4", int(np.prod(tensor.dims)), offset=offset)
        return values.reshape(tensor.dims, order="F" if tensor.name in transposed else "C")

    # Compacted as it is read, so that the whole tower is never in memory.
    model = compacted(model, weights_of)
    for tensor in filter(uses_external_data, model.graph.initializer):
        tensor.CopyFrom(onnx.numpy_helper.from_array(weights_of(tensor), tensor.name))
    return bytes(model.SerializeToString())


def _if_whole(folder: Path) -> Bundle | None:
    with suppress(BundleError):
        bundle = Bundle.open(folder)
        if all(map(bundle.holds, bundle.manifest.files)):
            return bundle
    return None


def _assemble(parts: Bundle, published: Path, folder: Path) -> None:
    log.info("Putting the standard bundle together in %s.", folder)
    shutil.rmtree(folder, ignore_errors=True)
    (skeleton,), starter = parts.manifest.members, Bundle.open(STARTER)
    graph = filled(parts.read(skeleton.onnx), published)
    digest = sha256(graph)
    whole = File(name=f"{skeleton.name}-{digest[:16]}.onnx", sha256=digest)
    write_whole(folder / whole.name, graph)
    for file in set(parts.manifest.files) - {skeleton.onnx}:
        write_whole(folder / file.name, (parts if parts.holds(file) else starter).read(file))
    members = (skeleton.model_copy(update={"onnx": whole}),)
    write_whole(
        folder / MANIFEST_FILE, sealed(parts.manifest.model_copy(update={"members": members}))
    )
