"""Assembles a bundle from checkpoints or from another bundle, and puts it in place."""

from __future__ import annotations

import logging
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edge.config import read_yaml
from edge.errors import BundleError
from edge.manifest import Calibration, File, Manifest, Model, Target
from edge.runtime.bundle import MANIFEST_FILE, Bundle, sha256
from edge.runtime.runner import InputShapes
from export.engines import build_engine, describe_builder
from export.graphs import compacted

log = logging.getLogger(__name__)

CALIBRATION_FILE = "calibration.yaml"


@dataclass(frozen=True)
class Draft:
    """A bundle in memory."""

    manifest: Manifest
    files: dict[str, bytes]


def _file(name: str, content: bytes, files: dict[str, bytes]) -> File:
    files[name] = content
    return File(name=name, sha256=sha256(content))


def _with_models(manifest: Manifest, models: list[Model], **changes: object) -> Manifest:
    detector, *members, grader = models
    roles = {"detector": detector, "members": tuple(members), "grader": grader}
    return manifest.model_copy(update=roles | changes)


def portable_draft(source: Path | None, target: Target, *, compact: bool = False) -> Draft:
    """The ONNX models of a bundle, of a training run, or of the starter."""
    if source and not (source / MANIFEST_FILE).exists():
        return _from_checkpoints(source, target, compact=compact)
    bundle = Bundle.open(source)
    models = [model.model_copy(update={"engine": None}) for model in bundle.manifest.models]
    files = {model.onnx.name: bundle.read(model.onnx) for model in models}
    return Draft(_with_models(bundle.manifest, models, target=target, engines=None), files)


def _from_checkpoints(run: Path, target: Target, *, compact: bool) -> Draft:
    if not any(run.glob("*.safetensors")):
        raise BundleError(
            f"{run} holds neither a bundle nor edge-train's checkpoints. Check --from."
        )
    from export.checkpoints import load_run
    from export.to_onnx import to_onnx

    files: dict[str, bytes] = {}
    models, trained = [], load_run(run)
    for design, network in trained:
        log.info("Converting %s to ONNX", design.name)
        graph = to_onnx(design, network)
        content = (compacted(graph) if compact else graph).SerializeToString()
        onnx_file = _file(f"{design.name}.onnx", content, files)
        models.append(
            Model(
                name=design.name, backbone=design.backbone, side_px=design.side_px, onnx=onnx_file
            )
        )
    calibrated = run / CALIBRATION_FILE
    if not calibrated.exists():
        log.warning(
            "%s is not calibrated, so it gets default thresholds. See edge-train calibrate.", run
        )
    designs = [design for design, _ in trained]
    manifest = Manifest(
        target=target,
        varieties=designs[1].labels,
        grades=designs[-1].labels,
        detector=models[0],
        members=tuple(models[1:-1]),
        grader=models[-1],
        calibration=read_yaml(calibrated, Calibration) if calibrated.exists() else Calibration(),
        credit=tuple(dict.fromkeys(line for design in designs for line in design.credit)),
    )
    return Draft(manifest, files)


def with_engines(draft: Draft) -> Draft:
    """Adds an FP16 engine for each model. The ONNX files stay, to build from after an upgrade."""
    build, files, models = describe_builder(), dict(draft.files), []
    for model in draft.manifest.models:
        log.info("Building %s with %s %s", model.name, build.library, build.version)
        plan = build_engine(
            build, model.name, files[model.onnx.name], InputShapes.of(model.side_px)
        )
        models.append(
            model.model_copy(update={"engine": _file(f"{model.name}.engine", plan, files)})
        )
    return Draft(_with_models(draft.manifest, models, engines=build), files)


def check_replaceable(out: Path) -> None:
    """Only an earlier bundle's own files are ever replaced."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    owned: set[str] = set()
    with suppress(BundleError):
        files = (file for m in Bundle.open(out).manifest.models for file in (m.onnx, m.engine))
        owned = {MANIFEST_FILE, *(file.name for file in files if file)}
    if not out.is_dir() or {path.name for path in out.iterdir()} - owned:
        raise BundleError(f"{out} holds other files than a bundle's. Give --out a new folder.")


def publish(draft: Draft, out: Path) -> None:
    """Writes beside `out` and then swaps, so that a failed export leaves the old bundle whole."""
    check_replaceable(out)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent) as scratch:
        new = Path(scratch) / "new"
        new.mkdir()
        for name, content in draft.files.items():
            (new / name).write_bytes(content)
        manifest = draft.manifest.model_dump_json(indent=2)
        (new / MANIFEST_FILE).write_text(manifest + "\n", encoding="utf-8")
        if out.exists():
            shutil.move(out, Path(scratch) / "old")
        new.rename(out)
