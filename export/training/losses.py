"""What the classifiers are trained to lower."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edge.runtime.manifest import Calibration
from export.training.hardware import best_device
from export.training.photo_samples import Sample

LABEL_SMOOTHING = 0.05
FOCAL_GAMMA = 2
MIN_COVER = 0.05
# The paper leaves these two unpublished.
FUSED_WEIGHT, DIVERSITY_WEIGHT = 1.0, 0.1


def allowed_labels(samples: Sequence[Sample], labels: Sequence[str]) -> Tensor:
    rows = [[label in sample.labels for label in labels] for sample in samples]
    return torch.tensor(rows, device=best_device())


def label_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    """Cross-entropy where the truth is any one of a set, as for an apple of unknown variety."""
    log_p = logits.float().log_softmax(1)
    # Within the set nothing is known, and the model should not pretend otherwise.
    lopsided = -(log_p * allowed).sum(1) / allowed.sum(1)
    return _mean(0.8 * surprise(log_p, allowed) + 0.2 * lopsided - LABEL_SMOOTHING * log_p.mean(1))


def surprise(log_p: Tensor, allowed: Tensor) -> Tensor:
    return -log_p.masked_fill(~allowed, -math.inf).logsumexp(1)


def fruit_loss(fruit_logits: Tensor, allowed: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(fruit_logits.float(), allowed.any(1).float())


def member_loss(logits: Tensor, fruit_logits: Tensor, allowed: Tensor) -> Tensor:
    is_fruit = allowed.any(1)
    return label_loss(logits[is_fruit], allowed[is_fruit]) + fruit_loss(fruit_logits, allowed)


def distillation_loss(logits: Tensor, taught: Tensor) -> Tensor:
    """`taught` holds the ensemble's probabilities."""
    return _mean(-(taught * logits.float().log_softmax(1)).sum(1))


def fused_log_p(log_p: Tensor) -> Tensor:
    """The service's fusion before calibration, with gradients. Axes: samples, members, labels."""
    log_weights = (log_p.exp() * log_p).sum(-1).log_softmax(-1)
    return (log_weights[..., None] + log_p).logsumexp(1)


def joint_loss(member_logits: Tensor, allowed: Tensor) -> Tensor:
    """Each member's focal loss, the fused one, and a reward for differing on routed samples.

    Classes are drawn evenly, which does the work of the focal loss's alpha.
    """
    log_p = member_logits.float().log_softmax(-1)
    fused = fused_log_p(log_p)
    own = sum(_focal(member, allowed) for member in log_p.unbind(1))
    first, second = fused.exp().topk(2).values.T
    published = Calibration()
    routed = (first < published.min_confidence) | (first - second < published.min_gap)
    diversity = _mean(_pairwise_divergence(log_p[routed]))
    return own + FUSED_WEIGHT * _focal(fused, allowed) - DIVERSITY_WEIGHT * diversity


def _focal(log_p: Tensor, allowed: Tensor) -> Tensor:
    missed = surprise(log_p, allowed)
    return _mean((1 - (-missed).exp()) ** FOCAL_GAMMA * missed)


def _pairwise_divergence(log_p: Tensor) -> Tensor:
    """Each sample's Jensen-Shannon divergence, averaged over the pairs of members."""
    members = log_p.shape[1]
    log_middle = torch.logaddexp(log_p[:, :, None], log_p[:, None]) - math.log(2)
    to_middle = (log_p.exp()[:, :, None] * (log_p[:, :, None] - log_middle)).sum((1, 2, 3))
    return to_middle / max(1, members * (members - 1))


@dataclass(frozen=True)
class HeadTargets:
    allowed: Tensor
    # For each sample: whether its defects are known, and if so how much of each place they cover.
    mapped: Tensor
    cover: Tensor

    @classmethod
    def of(cls, samples: Sequence[Sample], labels: Sequence[str], places: int) -> HeadTargets:
        side, device = math.isqrt(places), best_device()
        cover = np.zeros((len(samples), side, side), np.float32)
        for index, sample in enumerate(samples):
            if sample.defects is not None:
                cover[index] = cv2.resize(
                    sample.defects, (side, side), interpolation=cv2.INTER_AREA
                )
        mapped = torch.tensor([sample.defects is not None for sample in samples], device=device)
        return cls(
            allowed_labels(samples, labels), mapped, torch.tensor(cover).flatten(1).to(device)
        )


def head_loss(logits: Tensor, cams: Tensor, targets: HeadTargets) -> Tensor:
    """The label, and a heat map on a fixed scale: above zero on defects, below on clean skin."""
    cams, side = cams.float(), math.isqrt(cams.shape[1])
    where_known = functional.binary_cross_entropy_with_logits(
        cams, (targets.cover * 2).clamp(0, 1), pos_weight=cams.new_tensor(2), reduction="none"
    )
    # A real fruit of the worst grade has a defect somewhere, and none has one in the corners.
    somewhere = functional.softplus(1 - cams.topk(min(4, side)).values).mean(1)
    corners = functional.softplus(cams[:, [0, side - 1, -side, -1]]).mean(1)
    unknown = 0.25 * (somewhere * targets.allowed[:, -1] + corners)
    # The hottest place of all should be on the defect, however small that is.
    covered = targets.cover / targets.cover.amax(1, keepdim=True).clamp(min=1e-6)
    on_defect = (cams.softmax(1) * covered).sum(1).clamp(min=1e-4)
    astray = -on_defect.log() * (targets.cover.amax(1) > MIN_COVER)
    map_losses = torch.where(targets.mapped, 2 * where_known.mean(1) + 0.3 * astray, unknown)
    return label_loss(logits, targets.allowed) + map_losses.mean()


def _mean(losses: Tensor) -> Tensor:
    """Zero for a batch that has nothing to learn from."""
    return losses.sum() / max(1, len(losses))
