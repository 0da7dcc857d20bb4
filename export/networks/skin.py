"""The skin model: a small U-Net that marks the fruit, its blemishes and their decay."""

from __future__ import annotations

from typing import Any

import timm
import torch
from torch import Tensor, nn

from edge.inspection.skin import MASKS

# From the coarsest map to the finest, which has half the picture's side.
WIDTHS = (64, 40, 24, 12)


def _mixing(inputs: int, outputs: int, kernel: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class SkinNetwork(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, backbone: str, *, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone: Any = timm.create_model(
            backbone, pretrained, features_only=True, out_indices=range(len(WIDTHS))
        )
        for name, key in (("mean", "mean"), ("spread", "std")):
            values = torch.tensor(self.backbone.pretrained_cfg[key]).view(3, 1, 1) * 255
            self.register_buffer(name, values, persistent=False)
        given = self.backbone.feature_info.channels()[::-1]
        # A mark is a mark by contrast with the rest of the skin, so every place sees the whole.
        self.whole = nn.Conv2d(given[0], WIDTHS[0], 1)
        self.beside = nn.ModuleList(_mixing(*pair, 1) for pair in zip(given, WIDTHS, strict=True))
        outputs = (*WIDTHS[1:], WIDTHS[-1])
        self.up = nn.ModuleList(_mixing(*pair, 3) for pair in zip(WIDTHS, outputs, strict=True))
        self.head = nn.Conv2d(WIDTHS[-1], len(MASKS), 1)

    def logits(self, pictures_bgr: Tensor) -> Tensor:
        rgb = pictures_bgr.float().permute(0, 3, 1, 2)[:, [2, 1, 0]]
        maps = self.backbone((rgb - self.mean) / self.spread)[::-1]
        found = self.whole(maps[0].mean((2, 3), keepdim=True))
        for level, (features, beside, up) in enumerate(
            zip(maps, self.beside, self.up, strict=True)
        ):
            if level:
                found = nn.functional.interpolate(found, scale_factor=2.0)
            found = up(found + beside(features))
        logits: Tensor = self.head(found)
        return logits

    def forward(self, pictures_bgr: Tensor) -> tuple[Tensor, ...]:
        return (self.logits(pictures_bgr).sigmoid(),)
