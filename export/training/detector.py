"""Trains the detector from scratch, with Ultralytics' loss."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np
import torch
from timm.optim.muon import Muon
from torch import Tensor, nn

from edge.errors import InputError
from edge.inspection.detection import grid_cells
from edge.types import Mask
from export.checkpoints import Design, save_checkpoint
from export.networks.detector import detection_loss
from export.training.classifiers import training_identity
from export.training.datasets import Data
from export.training.detector_samples import Scene, SceneMaker
from export.training.hardware import best_device, mixed_precision, on_first_process
from export.training.loop import Schedule, fit

# Attention pools over whole rows and columns, so it has to meet the shapes it will serve.
SHAPES = ((192, 192), (224, 384), (448, 448))
SHAPE_SHARES = (0.8, 0.14, 0.06)


class PartlyBoxedLoss(nn.Module):
    """The score loss, blind where a photo may hold fruit that has no box."""

    known: Tensor

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        losses = nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return losses * (self.known[..., None] | (targets > 0))


def train_detector(
    data: Data, variant: str, schedule: Schedule, run: Path, *, compiled: bool = False
) -> None:
    if data.layout == "classes":
        raise InputError(f"{data.root} has no boxes. Give a YOLO data set or a catalogue.")
    torch.manual_seed(schedule.seed)
    design = Design(role="detector", backbone=variant, credit=data.credit)
    device, model = best_device(), design.network()
    model.to(device).to(memory_format=torch.channels_last).train()
    maker, criterion = SceneMaker(data), detection_loss(model)
    criterion.bce = score_loss = PartlyBoxedLoss()
    # Compiling takes minutes a shape, which only the commonest one earns back.
    usual_forward = torch.compile(model.raw, dynamic=False) if compiled else model.raw

    def loss_of_new_batch(rng: np.random.Generator) -> Tensor:
        shape = SHAPES[rng.choice(len(SHAPES), p=SHAPE_SHARES)]
        count = max(2, round(schedule.batch * float(np.prod(SHAPES[0]) / np.prod(shape))))
        scenes = [maker.make(rng, shape) for _ in range(count)]
        pictures = torch.from_numpy(np.stack([scene.image_bgr for scene in scenes])).to(device)
        with mixed_precision():
            maps = (usual_forward if shape == SHAPES[0] else model.raw)(pictures)
        maps = {**maps, "boxes": maps["boxes"].float(), "scores": maps["scores"].float()}
        score_loss.known = torch.from_numpy(_known_cells(scenes, shape)).to(device)
        parts: Tensor = criterion(maps, _targets(scenes, shape))[0]
        return parts.sum() / count

    optimizer = Muon(model.parameters(), lr=3e-3, weight_decay=0.03, nesterov=True)
    resume_file = run / "resume" / f"{design.name}.pt"
    fit(model, optimizer, loss_of_new_batch, schedule, resume_file, training_identity(data, design))
    on_first_process(partial(save_checkpoint, run, design, model))


def _targets(scenes: list[Scene], shape: tuple[int, int]) -> dict[str, Tensor]:
    corners = torch.from_numpy(np.concatenate([scene.boxes_xyxy for scene in scenes])).float()
    corners /= torch.tensor(shape[::-1] * 2)
    owners = torch.tensor([i for i, scene in enumerate(scenes) for _ in scene.boxes_xyxy]).float()
    centres, sizes = (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]
    return {"batch_idx": owners, "cls": owners * 0, "bboxes": torch.cat([centres, sizes], 1)}


def _known_cells(scenes: list[Scene], shape: tuple[int, int]) -> Mask:
    centres = grid_cells(*shape)[0][:, None]
    known = []
    for scene in scenes:
        inside = (centres > scene.boxes_xyxy[:, :2]) & (centres < scene.boxes_xyxy[:, 2:])
        known.append(np.any(inside.all(axis=2), axis=1) | scene.complete)
    return np.stack(known)
