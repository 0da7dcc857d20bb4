"""YOLOv8n with TripletAttention before SPPF and attention fusion (AFM) in the neck."""

from __future__ import annotations

from types import SimpleNamespace

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import SPPF, Concat, Conv
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.loss import v8DetectionLoss


class AttentionGate(nn.Module):
    """Pools one axis away, and weighs each place in the plane of the other two."""

    def __init__(self, axis: int) -> None:
        super().__init__()
        self.axis = axis
        self.conv = nn.Conv2d(2, 1, 7, padding=3, bias=False)
        self.norm = nn.BatchNorm2d(1)

    def forward(self, features: Tensor) -> Tensor:
        pooled = torch.stack([features.amax(self.axis), features.mean(self.axis)], 1)
        weights: Tensor = self.norm(self.conv(pooled)).sigmoid()
        return weights[:, 0].unsqueeze(self.axis)


class TripletAttention(nn.Module):
    """Averaging the three gates first equals the published form, without turning the features."""

    def __init__(self) -> None:
        super().__init__()
        self.gates = nn.ModuleList(AttentionGate(axis) for axis in (1, 2, 3))

    def forward(self, features: Tensor) -> Tensor:
        first, second, third = (gate(features) / 3 for gate in self.gates)
        weights: Tensor = first + second + third
        return features * weights


class AttentionFusion(nn.Module):
    """Joins a resampled map to a lateral one; each gains what attention picks from the other."""

    def __init__(self, resampled_width: int, lateral_width: int) -> None:
        super().__init__()
        self.align = Conv(resampled_width, lateral_width, 1)
        self.attention = TripletAttention()

    def forward(self, inputs: list[Tensor]) -> Tensor:
        a, b = self.align(inputs[0]), inputs[1]
        weights_a, weights_b = self.attention(torch.cat([a, b], 1)).split(
            self.align.conv.out_channels, 1
        )
        return torch.cat([a + b * weights_b, b + a * weights_a], 1)


def build_yolo(*, triplet: bool = True, afm: bool = True) -> DetectionModel:
    """Swaps layers of the stock model, since its YAML cannot describe a two-input block."""
    yolo = DetectionModel("yolov8n.yaml", nc=1, verbose=False)
    layers = yolo.model
    for index, layer in enumerate(list(layers)):
        if triplet and isinstance(layer, SPPF):
            _swap(layers, index, nn.Sequential(TripletAttention(), layer))
        elif afm and isinstance(layer, Concat):
            reader = layers[index + 1].cv1.conv
            lateral = layers[layer.f[1]]
            lateral_width = next(
                m for m in lateral.modules() if hasattr(m, "cv2")
            ).cv2.conv.out_channels
            _swap(layers, index, AttentionFusion(reader.in_channels - lateral_width, lateral_width))
            layers[index + 1].cv1 = Conv(2 * lateral_width, reader.out_channels, 1)
    return yolo


def _swap(layers: nn.Sequential, index: int, replacement: nn.Module) -> None:
    # Ultralytics routes tensors by these attributes.
    for name in ("i", "f", "type"):
        setattr(replacement, name, getattr(layers[index], name))
    layers[index] = replacement


class Detector(nn.Module):
    def __init__(self, *, triplet: bool = True, afm: bool = True) -> None:
        super().__init__()
        self.yolo = build_yolo(triplet=triplet, afm=afm)

    def raw(self, pictures_bgr: Tensor) -> dict[str, Tensor]:
        """The head's undecoded maps, as Ultralytics' loss takes them."""
        outputs = self.yolo(pictures_bgr.float().permute(0, 3, 1, 2) / 255)
        maps: dict[str, Tensor] = outputs if self.training else outputs[1]
        return maps

    def forward(self, pictures_bgr: Tensor) -> tuple[Tensor, Tensor]:
        """For every cell of the three grids, a score and the distances to its box's four sides.

        Distances are in cells. Pixel coordinates would lose too much in half precision.
        """
        maps = self.raw(pictures_bgr)
        bins = torch.unflatten(maps["boxes"], 1, (4, 16)).permute(0, 3, 1, 2).softmax(-1)
        distances = (bins * torch.arange(16.0, device=bins.device)).sum(-1)
        return maps["scores"][:, 0].sigmoid(), distances


def detection_loss(detector: Detector) -> v8DetectionLoss:
    detector.yolo.args = SimpleNamespace(box=7.5, cls=1.0, dfl=1.5)
    return v8DetectionLoss(detector.yolo)
