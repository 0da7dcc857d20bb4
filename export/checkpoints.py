"""Trained weights on disk: safetensors, with all that is needed to rebuild the network."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, get_args

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from edge.config import Section
from edge.errors import BundleError
from export.networks.classifiers import GradeClassifier, VarietyClassifier
from export.networks.detector import Detector

Role = Literal["detector", "variety", "grade"]


class Design(Section):
    role: Role
    backbone: str = "yolov8n"
    side_px: int | None = None
    labels: tuple[str, ...] = ()
    credit: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        family = self.backbone.split(".")[0].replace("/", "-")
        return f"variety-{family}" if self.role == "variety" else self.role

    def untrained(self) -> nn.Module:
        if self.side_px is None:
            return Detector()
        kind = VarietyClassifier if self.role == "variety" else GradeClassifier
        return kind(self.backbone, self.side_px, len(self.labels), pretrained=False)


def save_checkpoint(folder: Path, design: Design, network: nn.Module) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{design.name}.safetensors"
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    save_file(weights, path, {"design": design.model_dump_json()})
    return path


def _load_all(folder: Path) -> list[tuple[Design, nn.Module]]:
    loaded = []
    for path in sorted(folder.glob("*.safetensors")):
        try:
            with safe_open(path, "pt") as stored:
                design = Design.model_validate_json((stored.metadata() or {}).get("design", ""))
        except (SafetensorError, ValueError):
            raise BundleError(f"{path} is damaged or was not written by edge-train.") from None
        network = design.untrained()
        network.load_state_dict(load_file(path))
        loaded.append((design, network.eval()))
    return loaded


def load_run(folder: Path) -> list[tuple[Design, nn.Module]]:
    """A run's detector, its variety members and its grade model, in that order."""
    loaded = _load_all(folder)
    roles = {role: [pair for pair in loaded if pair[0].role == role] for role in get_args(Role)}
    for role, trained in roles.items():
        if not trained:
            raise BundleError(f"{folder} has no {role} model. Train one with edge-train {role}.")
        if len({design.labels for design, _ in trained}) > 1:
            raise BundleError(f"The {role} models in {folder} know different labels. Retrain them.")
    return [*roles["detector"], *roles["variety"], *roles["grade"]]
