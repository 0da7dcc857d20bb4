"""edge-train standard: writes the parts from which each machine puts the bundle together."""

from __future__ import annotations

import mmap
from pathlib import Path

import numpy as np
import onnx
import torch
from huggingface_hub import hf_hub_download
from onnx.external_data_helper import set_external_data

from edge.decision.gallery import References
from edge.parity.known import record_clearest_known
from edge.runtime.bundle import MANIFEST_FILE, STARTER, Bundle, sealed
from edge.runtime.graphs import MIN_COMPACTED_WEIGHTS
from edge.runtime.manifest import Gallery, Head, Heads, Manifest, Model
from edge.runtime.onnx_runner import OnnxRunner
from edge.runtime.runner import InputShapes
from edge.standard.assembly import filled
from edge.standard.published import FILE, REPOSITORY, REVISION, TOWER
from export.checkpoints import Design
from export.publishing import BundleFolder
from export.to_onnx import gmacs, to_onnx
from export.training.classifier_samples import fixed_samples
from export.training.datasets import open_data
from export.training.features import stacked
from export.training.loop import Schedule
from export.training.standard import heads
from export.training.standard.prompts import read_words
from export.training.standard.shrinking import shrunk_tower

NAME = "siglip2"
CREDIT = f"Encoder: {REPOSITORY}, by Tschannen et al. (Apache-2.0), with model-written prompts"
# So many of a matrix's first bytes tell it from every other.
TELLING_BYTES = 256
USUAL_FRUIT = 300


def make_parts(data_folder: Path, run: Path, schedule: Schedule, crops: int) -> Path:
    data, words = open_data(data_folder, "train"), read_words()
    tower, kinds = shrunk_tower(data, run, schedule, crops), heads.kinds_of(words)
    design = Design(role="variety", backbone=REPOSITORY, side_px=tower.side_px)
    fruit_bgr = stacked(fixed_samples(data, design, USUAL_FRUIT, real_only=True), tower.side_px)
    network = heads.StandardEncoder(tower, words, torch.from_numpy(fruit_bgr))
    published = Path(hf_hub_download(REPOSITORY, FILE, revision=REVISION))
    skeleton = _skeleton(to_onnx(design, network, heads.OUTPUTS), published)
    runner = OnnxRunner(NAME, InputShapes.of(tower.side_px), filled(skeleton, published))
    folder, starter = BundleFolder(run / "parts"), Bundle.open(STARTER).manifest
    for earlier in folder.path.glob("*"):
        earlier.unlink()
    encoder = Model(
        name=NAME,
        backbone=REPOSITORY,
        side_px=tower.side_px,
        gmacs=gmacs(design, tower),
        onnx=folder.add(f"{NAME}-skeleton", ".onnx", skeleton),
        known=folder.add(f"{NAME}-known", ".npz", record_clearest_known(runner, tower.side_px)),
        integer_products=True,
    )
    logits, fruit, decay, embedding = (Head(model=NAME, output=name) for name in heads.OUTPUTS)
    width = runner.run(fruit_bgr[:1])["embedding"].shape[1]
    references = folder.add("gallery", ".npz", References.none(np.zeros(width)).as_file())
    manifest = Manifest(
        varieties=tuple(name for kind in kinds.values() for name in kind.varieties),
        kinds=kinds,
        grades=starter.grades,
        detector=starter.detector,
        members=(encoder,),
        grader=starter.grader,
        skin=starter.skin,
        gallery=Gallery(models=(NAME,), references=references),
        heads=Heads(variety=(logits,), fruit=(fruit,), gallery=(embedding,), decay=decay),
        calibration=words.calibration,
        credit=(*starter.credit, CREDIT),
    )
    (folder.path / MANIFEST_FILE).write_bytes(sealed(manifest))
    return folder.path


def _skeleton(graph: bytes, published: Path) -> bytes:
    """The graph with each large published matrix replaced by its place in the tower."""
    model = onnx.load_from_string(graph)
    transposed = {node.input[1] for node in model.graph.node if node.op_type == "MatMul"}
    with published.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        for tensor in model.graph.initializer:
            if np.prod(tensor.dims) < MIN_COMPACTED_WEIGHTS:
                continue
            values = onnx.numpy_helper.to_array(tensor)
            stored = values.tobytes("F" if tensor.name in transposed else "C")
            start = content.find(stored[:TELLING_BYTES], TOWER.start)
            if start >= 0 and content[start : start + len(stored)] == stored:
                set_external_data(tensor, FILE, start - TOWER.start)
                tensor.ClearField("raw_data")
    return bytes(model.SerializeToString())
