"""Variety members, heads with a heat map, and the gallery's encoder, on any timm backbone."""

from __future__ import annotations

from typing import Any

import timm
import torch
from torch import Tensor, nn

# The Grad-CAM value that is drawn hottest. Training pushes clean skin below zero.
HEAT_FULL_SCALE = 3.0
# Too faint to show, but a cold map keeps its warmest place.
COLD_SLOPE = 1e-3


class Encoder(nn.Module):
    """A backbone that takes pictures as the camera gives them."""

    mean: Tensor
    spread: Tensor

    def __init__(
        self, backbone: str, side_px: int, *, class_token: bool = False, **timm_options: Any
    ) -> None:
        super().__init__()
        if timm.get_pretrained_cfg_value(backbone, "fixed_input_size"):
            timm_options["img_size"] = side_px
        self.backbone: Any = timm.create_model(backbone, num_classes=0, **timm_options)
        self._class_token = class_token and getattr(self.backbone, "num_prefix_tokens", 0) > 0
        self.width: int = self.backbone.num_features * (1 + self._class_token)
        for name, key in (("mean", "mean"), ("spread", "std")):
            values = torch.tensor(self.backbone.pretrained_cfg[key]).view(3, 1, 1) * 255
            self.register_buffer(name, values, persistent=False)

    def features(self, pictures_bgr: Tensor) -> Tensor:
        """Shaped pictures, places, channels, with the places of a square map row by row."""
        return self._places(self._last_layer(pictures_bgr))

    def pooled(self, pictures_bgr: Tensor) -> Tensor:
        """The map's mean. A transformer's class token, where it is wanted, stands before it."""
        last = self._last_layer(pictures_bgr)
        mean = self._places(last).mean(1)
        return torch.cat([last[:, 0], mean], 1) if self._class_token else mean

    def forward(self, pictures_bgr: Tensor) -> tuple[Tensor, ...]:
        return (self.embedding(self.pooled(pictures_bgr)),)

    def embedding(self, pooled: Tensor) -> Tensor:
        """Untrained for fruit, a class token matches better alone than beside the mean."""
        return pooled[:, : self.backbone.num_features]

    def _last_layer(self, pictures_bgr: Tensor) -> Tensor:
        rgb = pictures_bgr.float().permute(0, 3, 1, 2)[:, [2, 1, 0]]
        last: Tensor = self.backbone.forward_features((rgb - self.mean) / self.spread)
        return last

    def _places(self, last: Tensor) -> Tensor:
        if last.ndim == 3:
            return last[:, self.backbone.num_prefix_tokens :]
        if getattr(self.backbone, "output_fmt", None) == "NHWC":
            return last.flatten(1, 2)
        return last.flatten(2).transpose(1, 2)


class Classifier(Encoder):
    def __init__(self, backbone: str, side_px: int, outputs: int, **options: Any) -> None:
        super().__init__(backbone, side_px, **options)
        self.head = nn.Linear(self.width, outputs)
        nn.init.zeros_(self.head.weight)

    def embedding(self, pooled: Tensor) -> Tensor:
        return pooled


class VarietyClassifier(Classifier):
    """Also says whether a crop shows fruit at all: its pretraining knows more things than the
    detector, which learns from scratch."""

    def __init__(self, backbone: str, side_px: int, varieties: int, **options: Any) -> None:
        super().__init__(backbone, side_px, varieties + 1, **options)

    def forward(self, pictures_bgr: Tensor) -> tuple[Tensor, ...]:
        """The varieties' logits, the logit of being fruit, and the features behind both."""
        pooled = self.pooled(pictures_bgr)
        logits = self.head(pooled)
        return logits[:, :-1], logits[:, -1], pooled


class GradeClassifier(Classifier):
    """A classifier of grade, ripeness or damage. Its heat map is the last label's, the worst."""

    def forward(self, pictures_bgr: Tensor) -> tuple[Tensor, ...]:
        logits, cam = logits_and_cam(self.features(pictures_bgr), self.head.weight, self.head.bias)
        return logits, nn.functional.leaky_relu(cam / HEAT_FULL_SCALE, COLD_SLOPE)


def logits_and_cam(features: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """Behind a mean and a linear head, a logit's gradient at every place is the head's row.

    Grad-CAM for the last label is thus a forward product, which an engine can compute.
    """
    # As a matrix of one row: ONNX Runtime multiplies a transposed map by a plain vector wrongly.
    cam = nn.functional.linear(features, weight[-1:])[..., 0]
    return nn.functional.linear(features.mean(1), weight, bias), cam
