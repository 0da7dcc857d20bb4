"""A frozen backbone's features for a fixed set of crops, kept on disk between commands."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from edge.files import packed, unpacked, write_whole
from edge.media.pictures import resized
from edge.system.terminal import progress
from edge.types import Picture
from export.checkpoints import Design
from export.networks.classifiers import Encoder, GradeClassifier
from export.training.hardware import best_device, mixed_precision
from export.training.photo_samples import Sample

CROPS_A_FILE = 100
CROPS_A_BATCH = 10


def stacked(samples: Sequence[Sample], side_px: int | None) -> Picture:
    side = side_px or 0
    return np.stack([resized(sample.crop_bgr, side, side) for sample in samples])


def as_input(samples: Sequence[Sample], side_px: int | None) -> Tensor:
    return torch.from_numpy(stacked(samples, side_px)).to(best_device())


def pooled_of(features: Tensor) -> Tensor:
    """One vector a crop from `cached_features`: a whole map's mean, or a pooled one as it is."""
    return features.mean(1) if features.ndim == 3 else features


@torch.no_grad()
def cached_features(
    run: Path, design: Design, network: Encoder, samples: Sequence[Sample]
) -> Tensor:
    """Whole maps for a network with a heat map, and pooled features for the others.

    Files are named by the weights and the pixels, so that a stale one is never found.
    """
    mapped = isinstance(network, GradeClassifier)
    network.to(best_device()).eval()
    weights = hashlib.sha256(f"{mapped} {network.width}".encode())
    for tensor in network.backbone.state_dict().values():
        weights.update(tensor.cpu().numpy().tobytes())
    parts = []
    for start in progress(range(0, len(samples), CROPS_A_FILE), f"Features of {design.name}"):
        crops = stacked(samples[start : start + CROPS_A_FILE], design.side_px)
        path = run / "cache" / f"{hashlib.sha256(weights.digest() + crops.data).hexdigest()}.npz"
        if not path.exists():
            describe = network.features if mapped else network.pooled
            with mixed_precision():
                batches = torch.split(torch.from_numpy(crops).to(best_device()), CROPS_A_BATCH)
                features = torch.cat([describe(batch) for batch in batches])
            write_whole(path, packed({"features": features.half().cpu().numpy()}))
        parts.append(torch.from_numpy(unpacked(path.read_bytes())["features"]))
    return torch.cat(parts).to(best_device()).float()
