"""Variety and grade classifiers on any timm backbone."""

from __future__ import annotations

from typing import Any

import timm
import torch
from torch import Tensor, nn

# The Grad-CAM value that is drawn hottest. Training pushes clean skin below zero.
HEAT_FULL_SCALE = 3.0


class Classifier(nn.Module):
    """A linear head on the mean of the backbone's last feature map."""

    mean: Tensor
    spread: Tensor

    def __init__(self, backbone: str, side_px: int, outputs: int, *, pretrained: bool) -> None:
        super().__init__()
        sized = (
            {"img_size": side_px}
            if timm.get_pretrained_cfg_value(backbone, "fixed_input_size")
            else {}
        )
        self.backbone: Any = timm.create_model(backbone, pretrained, num_classes=0, **sized)
        self.head = nn.Linear(self.backbone.num_features, outputs)
        nn.init.zeros_(self.head.weight)
        for name, key in (("mean", "mean"), ("spread", "std")):
            values = torch.tensor(self.backbone.pretrained_cfg[key]).view(3, 1, 1) * 255
            self.register_buffer(name, values, persistent=False)

    def features(self, pictures_bgr: Tensor) -> Tensor:
        """Shaped pictures, places, channels, with the places of a square map row by row."""
        rgb = pictures_bgr.float().permute(0, 3, 1, 2)[:, [2, 1, 0]]
        features: Tensor = self.backbone.forward_features((rgb - self.mean) / self.spread)
        if features.ndim == 3:
            return features[:, self.backbone.num_prefix_tokens :]
        if getattr(self.backbone, "output_fmt", None) == "NHWC":
            return features.flatten(1, 2)
        return features.flatten(2).transpose(1, 2)


class VarietyClassifier(Classifier):
    """Also says whether a crop shows fruit at all: its pretraining knows more things than the
    detector, which learns from scratch."""

    def __init__(self, backbone: str, side_px: int, varieties: int, *, pretrained: bool) -> None:
        super().__init__(backbone, side_px, varieties + 1, pretrained=pretrained)

    def forward(self, pictures_bgr: Tensor) -> tuple[Tensor, Tensor]:
        """The varieties' logits, and the logit of being fruit."""
        logits = self.head(self.features(pictures_bgr).mean(1))
        return logits[:, :-1], logits[:, -1]


class GradeClassifier(Classifier):
    """Grades are ordered from best to worst."""

    def logits_and_cam(self, pictures_bgr: Tensor) -> tuple[Tensor, Tensor]:
        """Behind a mean and a linear head, a logit's gradient at every place is the head's row.

        Grad-CAM for the worst grade is thus a forward product, which an engine can compute.
        """
        features = self.features(pictures_bgr)
        return self.head(features.mean(1)), (features * self.head.weight[-1]).sum(-1)

    def forward(self, pictures_bgr: Tensor) -> tuple[Tensor, Tensor]:
        logits, cam = self.logits_and_cam(pictures_bgr)
        return logits, (cam / HEAT_FULL_SCALE).clamp(0, 1)
