"""Makes a manifest and its ONNX files from a training run. A base supplies what it lacks."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

import onnx

from edge.errors import BundleError
from edge.files import sha256
from edge.parity.agreement import describe, parity_of, passes
from edge.parity.known import record_known, repeats_known
from edge.parity.samples import simulated_samples
from edge.runtime.bundle import Bundle
from edge.runtime.graphs import compacted
from edge.runtime.manifest import Calibration, Gallery, Manifest, Model, Trait
from edge.runtime.onnx_runner import OnnxRunner
from edge.runtime.runner import InputShapes
from edge.settings.documents import read_yaml
from export.checkpoints import Checkpoint, calibration_file, checkpoints_in, references_file
from export.publishing import BundleFolder, portable
from export.to_onnx import gmacs, to_onnx

log = logging.getLogger(__name__)

# Raised when a change to the networks or their export should have every one converted again.
BUILD_VERSION = 3


class RunExport:
    def __init__(self, run: Path, base: Bundle, folder: BundleFolder, *, compact: bool) -> None:
        self._run, self._base, self._folder, self._compact = run, base, folder, compact

    def manifest(self) -> Manifest:
        base, trained = portable(self._base.manifest), checkpoints_in(self._run)
        parts = self._variety_parts() or {"calibration": base.calibration}
        for checkpoint in checkpoints_in(self._run, "detector", "skin"):
            parts[checkpoint.design.role] = self._model(checkpoint)
        for checkpoint in checkpoints_in(self._run, "grade"):
            parts |= {"grader": self._model(checkpoint), "grades": checkpoint.design.labels}
        if "grader" in parts and base.heads:
            # The decay head was weighed against the old grade model, and knows no other grades.
            parts.setdefault("heads", base.heads.model_copy(update={"decay": None}))
        heads = dict(base.calibration.heads)
        for checkpoint in checkpoints_in(self._run, "grade", "ripeness", "damage"):
            heads.pop(checkpoint.design.name, None)
            heads |= self._calibration(checkpoint.design.name).heads
        parts["traits"] = self._traits(base.traits)
        parts["calibration"] = parts["calibration"].model_copy(update={"heads": heads})
        manifest = base.model_copy(update=parts)
        for checkpoint in trained:
            if unknown := set(checkpoint.design.varieties) - set(manifest.varieties):
                raise BundleError(
                    f"{checkpoint.path} is --for {min(unknown)}, which is none of the bundle's "
                    f"varieties: {', '.join(manifest.varieties)}."
                )
        own = {checkpoint.design.name for checkpoint in trained}
        inherited = [model.name for model in manifest.models if model.name not in own]
        if inherited:
            log.info("From %s: %s.", self._base.folder, ", ".join(inherited))
        self._folder.copy(self._base, *(file for file in manifest.files if file in base.files))
        credit = [line for checkpoint in trained for line in checkpoint.design.credit]
        credit += base.credit if inherited else ()
        return Manifest.model_validate(dict(manifest) | {"credit": tuple(dict.fromkeys(credit))})

    def _variety_parts(self) -> dict[str, Any]:
        """Members, their calibration and the gallery belong together."""
        members, encoders = (checkpoints_in(self._run, role) for role in ("variety", "encoder"))
        if not members:
            if encoders:
                raise BundleError(f"{self._run} has an encoder but no variety model. Train one.")
            return {}
        calibration = self._calibration("variety")
        staged = [stage.member for stage in calibration.cascade]
        used = tuple(self._model(c) for c in members if not staged or c.design.name in staged)
        encoder = gallery = None
        if calibration_file(self._run, "gallery").exists():
            encoder = self._model(encoders[0]) if encoders else None
            references = self._folder.add(
                "gallery", ".npz", references_file(self._run).read_bytes()
            )
            names = [encoder.name] if encoder else staged[:1] or [model.name for model in used]
            gallery = Gallery(models=tuple(names), references=references)
            limits = {"gallery": self._calibration("gallery").gallery}
            calibration = calibration.model_copy(update=limits)
        return {
            "varieties": members[0].design.labels,
            "kinds": {},
            "heads": None,
            "members": used,
            "encoder": encoder,
            "gallery": gallery,
            "calibration": calibration,
        }

    def _traits(self, inherited: tuple[Trait, ...]) -> tuple[Trait, ...]:
        traits = {trait.model.name: trait for trait in inherited}
        for checkpoint in checkpoints_in(self._run, "ripeness", "damage"):
            design, model = checkpoint.design, self._model(checkpoint)
            described = design.model_dump(include={"labels", "varieties"})
            traits[model.name] = Trait(kind=design.role, model=model, **described)  # type: ignore[arg-type]
        return tuple(traits.values())

    def _calibration(self, subject: str) -> Calibration:
        path = calibration_file(self._run, subject)
        if path.exists():
            return read_yaml(path, Calibration)
        log.warning("'%s' gets default thresholds, for want of edge-train calibrate.", subject)
        return Calibration()

    def _model(self, checkpoint: Checkpoint) -> Model:
        design = checkpoint.design
        weights = sha256(checkpoint.path.read_bytes())
        build_key = sha256(f"{weights} {self._compact} {BUILD_VERSION}".encode())[:32]
        if model := self._folder.recall(build_key, Model):
            return model
        log.info("Converting %s to ONNX", design.name)
        network, shapes = checkpoint.load(), InputShapes.of(design.side_px)
        graph = to_onnx(design, network)
        source = OnnxRunner(design.name, shapes, graph)
        known = record_known(source, design.side_px)
        if self._compact:
            small = compacted(onnx.load_from_string(graph)).SerializeToString()
            runner = OnnxRunner(design.name, shapes, small)
            parity = parity_of(source, runner, simulated_samples().batches(design.side_px))
            sound = passes(parity) and repeats_known(runner, design.side_px, known)
            log.info(
                "Compacted, it decides %s%s", describe(parity), "." if sound else ": kept whole."
            )
            graph = small if sound else graph
        model = Model(
            name=design.name,
            backbone=design.backbone,
            side_px=design.side_px,
            gmacs=gmacs(design, network),
            onnx=self._folder.add(design.name, ".onnx", graph),
            known=self._folder.add(f"{design.name}-known", ".npz", known),
        )
        self._folder.remember(build_key, model)
        return model
