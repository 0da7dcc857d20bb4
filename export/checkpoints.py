"""A training run on disk: safetensors, with all that is needed to rebuild each network."""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import timm
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn

from edge.errors import BundleError, InputError
from edge.files import write_whole
from edge.settings.documents import Section
from edge.types import TraitKind
from export.networks.classifiers import Encoder, GradeClassifier, VarietyClassifier
from export.networks.detector import Detector
from export.networks.skin import SkinNetwork

log = logging.getLogger(__name__)

Role = Literal["detector", "variety", "grade", "skin", "encoder"] | TraitKind


class Design(Section):
    role: Role
    backbone: str
    side_px: int | None = None
    class_token: bool = False
    labels: tuple[str, ...] = ()
    # For a trait: the varieties that it judges. None of them: all.
    varieties: tuple[str, ...] = ()
    credit: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        detail = [self.backbone.split(".")[0]] if self.role == "variety" else self.varieties[:1]
        return re.sub(r"[^\w+]+", "-", "-".join([self.role, *detail]))

    def network(self, *, pretrained: bool = False, **timm_options: Any) -> Any:
        """The network with a blank head, on the backbone's published weights if they are wanted."""
        if self.side_px is None:
            return Detector(triplet="triplet" in self.backbone, afm="afm" in self.backbone)
        if not timm.is_model(self.backbone):
            raise InputError(f"timm has no model '{self.backbone}'. Try resnet18.a1_in1k.")
        options = timm_options | {"pretrained": pretrained, "class_token": self.class_token}
        try:
            if self.role == "skin":
                return SkinNetwork(self.backbone, pretrained=pretrained)
            if self.role == "encoder":
                return Encoder(self.backbone, self.side_px, **options)
            kind = VarietyClassifier if self.role == "variety" else GradeClassifier
            return kind(self.backbone, self.side_px, len(self.labels), **options)
        except (OSError, RuntimeError) as error:
            raise InputError(
                f"Cannot load '{self.backbone}'. Check its name and the network. {error}"
            ) from None


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    design: Design

    def load(self) -> Any:
        network = self.design.network()
        network.load_state_dict(load_file(self.path))
        return network.eval()


def calibration_file(run: Path, subject: str) -> Path:
    """The subject is `variety`, `gallery`, or a head's name."""
    return run / "calibration" / f"{subject}.yaml"


def references_file(run: Path) -> Path:
    return calibration_file(run, "gallery").with_suffix(".npz")


def save_checkpoint(run: Path, design: Design, network: nn.Module) -> Path:
    path = run / f"{design.name}.safetensors"
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    # What was fitted to the old weights would be wrong for the new.
    outdated = {"variety": ("variety", "gallery"), "encoder": ("gallery",)}
    for subject in outdated.get(design.role, (design.name,)):
        calibration_file(run, subject).unlink(missing_ok=True)
    write_whole(path, save(weights, {"design": design.model_dump_json()}))
    log.info("Saved %s", path)
    return path


def checkpoints_in(run: Path, *roles: Role) -> list[Checkpoint]:
    """The run's checkpoints of the given roles, or all."""
    found = []
    for path in sorted(run.glob("*.safetensors")):
        try:
            with safe_open(path, "pt") as stored:
                design = Design.model_validate_json((stored.metadata() or {}).get("design", ""))
        except (SafetensorError, ValueError):
            raise BundleError(f"{path} is damaged or was not written by edge-train.") from None
        found.append(Checkpoint(path, design))
    if len({c.design.labels for c in found if c.design.role == "variety"}) > 1:
        raise BundleError(f"The variety models in {run} know different labels. Retrain them.")
    return [checkpoint for checkpoint in found if not roles or checkpoint.design.role in roles]
