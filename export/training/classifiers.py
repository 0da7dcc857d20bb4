"""Fine-tunes the variety members and the grade model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import timm
import torch
from timm.optim._param_groups import param_groups_layer_decay
from torch import Tensor, nn
from torch.nn import functional

from edge.errors import InputError
from export.checkpoints import Design, Role
from export.networks.classifiers import Classifier, GradeClassifier, VarietyClassifier
from export.training.classifier_samples import GradeSamples, Sample, VarietySamples
from export.training.datasets import Data
from export.training.hardware import best_device, mixed_precision
from export.training.loop import Schedule, fit

LABEL_SMOOTHING = 0.05


@dataclass(frozen=True)
class Backbone:
    name: str
    side_px: int
    pretrained: bool

    def design(self, role: Role, labels: tuple[str, ...], data: Data) -> Design:
        if not timm.is_model(self.name):
            raise InputError(f"timm has no model '{self.name}'. Try resnet18.a1_in1k.")
        if len(labels) < 2:
            raise InputError(f"The catalogue names {len(labels)} {role} labels; two are needed.")
        credit = data.catalogue.credit
        return Design(
            role=role, backbone=self.name, side_px=self.side_px, labels=labels, credit=credit
        )


def train_variety(data: Data, backbone: Backbone, schedule: Schedule, run: Path) -> Path:
    torch.manual_seed(schedule.seed)
    varieties, samples = data.varieties, VarietySamples(data, backbone.side_px)
    design = backbone.design("variety", varieties, data)
    model = VarietyClassifier(
        backbone.name, backbone.side_px, len(varieties), pretrained=backbone.pretrained
    )

    def loss_of_new_batch(rng: np.random.Generator) -> Tensor:
        batch = [samples.make(rng) for _ in range(schedule.batch)]
        with mixed_precision():
            logits, fruit_logits = model(_pictures(batch))
        allowed = _allowed(batch, varieties)
        is_fruit = allowed.any(1)
        fruit_loss = functional.binary_cross_entropy_with_logits(
            fruit_logits.float(), is_fruit.float()
        )
        return label_loss(logits[is_fruit], allowed[is_fruit]) + fruit_loss

    return fit(model, _optimizer(model), loss_of_new_batch, schedule, design, run)


def train_grade(data: Data, backbone: Backbone, schedule: Schedule, run: Path) -> Path:
    torch.manual_seed(schedule.seed)
    grades, samples = data.catalogue.grades, GradeSamples(data, backbone.side_px)
    design = backbone.design("grade", grades, data)
    model = GradeClassifier(
        backbone.name, backbone.side_px, len(grades), pretrained=backbone.pretrained
    )

    def loss_of_new_batch(rng: np.random.Generator) -> Tensor:
        batch = [samples.make(rng) for _ in range(schedule.batch)]
        with mixed_precision():
            logits, cams = model.logits_and_cam(_pictures(batch))
        map_losses = [
            _map_loss(cam, sample, worst=sample.labels == (grades[-1],))
            for cam, sample in zip(cams.float(), batch, strict=True)
        ]
        return label_loss(logits, _allowed(batch, grades)) + torch.stack(map_losses).mean()

    return fit(model, _optimizer(model), loss_of_new_batch, schedule, design, run)


def label_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    """Cross-entropy where the truth is any one of a set, as for an apple of unknown variety."""
    log_p = logits.float().log_softmax(1)
    missed = -log_p.masked_fill(~allowed, -math.inf).logsumexp(1)
    # Within the set nothing is known, and the model should not pretend otherwise.
    lopsided = -(log_p * allowed).sum(1) / allowed.sum(1)
    losses = 0.8 * missed + 0.2 * lopsided - LABEL_SMOOTHING * log_p.mean(1)
    return losses.sum() / max(1, len(losses))


def _map_loss(cam: Tensor, sample: Sample, *, worst: bool) -> Tensor:
    """Ties the heat map to a fixed scale: above zero on defects, below on clean skin."""
    side = math.isqrt(len(cam))
    if sample.defects is None:
        # A real bad fruit has a defect somewhere, and no defect in the corners.
        corners = cam[[0, side - 1, -side, -1]]
        hottest = functional.softplus(1 - cam.topk(min(4, side)).values).mean()
        return 0.25 * (hottest * worst + functional.softplus(corners).mean())
    defects = torch.from_numpy(sample.defects).to(cam.device)[None]
    target = (functional.adaptive_avg_pool2d(defects, side).flatten() * 2).clamp(0, 1)
    weight = torch.tensor(2.0, device=cam.device)
    return 2 * functional.binary_cross_entropy_with_logits(cam, target, pos_weight=weight)


def _pictures(batch: list[Sample]) -> Tensor:
    return torch.from_numpy(np.stack([sample.crop_bgr for sample in batch])).to(best_device())


def _allowed(batch: list[Sample], labels: Sequence[str]) -> Tensor:
    rows = [[label in sample.labels for label in labels] for sample in batch]
    return torch.tensor(rows, device=best_device())


def _optimizer(model: Classifier) -> torch.optim.Optimizer:
    """Early layers move least: what they learnt elsewhere is what carries to other cameras."""
    model.to(best_device()).to(memory_format=torch.channels_last)
    has_batch_norm = any(isinstance(module, nn.BatchNorm2d) for module in model.modules())
    rate, decay = (1e-3, 0.88) if has_batch_norm else (3e-4, 0.85)
    groups = param_groups_layer_decay(model.backbone, weight_decay=0.05, layer_decay=decay)
    for group in groups:
        group["lr"] = rate * group.pop("lr_scale")
    head = {"params": model.head.parameters(), "lr": 2e-3, "weight_decay": 0.01}
    return torch.optim.AdamW([*groups, head], fused=True)
