"""Trains the skin model."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edge.errors import InputError
from export.checkpoints import Design, save_checkpoint
from export.training.classifiers import training_identity
from export.training.datasets import Data
from export.training.hardware import best_device, on_first_process
from export.training.loop import Schedule, fit
from export.training.skin_samples import SkinSample, SkinSamples

BACKBONE, SIDE_PX = "mobilenetv4_conv_small.e2400_r224_in1k", 128
# Of a spoilt fruit's skin, this much at least is taken to be blemished, and this much sound.
SURELY_SPOILT, SURELY_SOUND = 0.06, 0.15
# Real marks are fainter than painted ones, so a missed one costs more than a false one.
MISSED_WEIGHT = 1.6


def train_skin(data: Data, schedule: Schedule, run: Path, *, pretrained: bool) -> None:
    if not data.cutouts.where(lambda item: data.grades[0] in item.grades):
        raise InputError(f"{data.root} has no catalogue with cutouts of the best grade.")
    design = Design(role="skin", backbone=BACKBONE, side_px=SIDE_PX, credit=data.credit)
    torch.manual_seed(schedule.seed)
    network = design.network(pretrained=pretrained)
    network.to(best_device()).to(memory_format=torch.channels_last).train()
    samples = SkinSamples(data, SIDE_PX)

    def loss_of_new_batch(rng: np.random.Generator) -> Tensor:
        drawn = [samples.make(rng) for _ in range(schedule.batch)]
        crops = torch.from_numpy(np.stack([sample.crop_bgr for sample in drawn]))
        return _loss(network.logits(crops.to(best_device())), drawn)

    new = [p for name, p in network.named_parameters() if not name.startswith("backbone")]
    groups = [{"params": network.backbone.parameters(), "lr": 1e-3}, {"params": new, "lr": 4e-3}]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.03, fused=True)
    resume_file, identity = run / "resume" / "skin.pt", training_identity(data, design)
    fit(network, optimizer, loss_of_new_batch, schedule, resume_file, identity)
    on_first_process(partial(save_checkpoint, run, design, network))


def _loss(logits: Tensor, drawn: Sequence[SkinSample]) -> Tensor:
    masks = torch.from_numpy(np.stack([s.masks for s in drawn])).permute(0, 3, 1, 2).to(logits)
    known, truth = masks >= 0, masks.clamp(min=0)
    errors = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    trust = logits.new_tensor([sample.trust for sample in drawn])
    errors[:, 1] *= trust[:, None, None] * (1 - truth[:, 1]) + MISSED_WEIGHT * truth[:, 1]
    # Dice, so that a small mark counts as much as a large one.
    found = (logits.sigmoid() * known)[:, 1]
    overlap, sizes = (found * truth[:, 1]).sum((1, 2)), (found + truth[:, 1]).sum((1, 2))
    loss: Tensor = (errors * known).mean((0, 2, 3)) @ logits.new_tensor([1, 4, 2])
    loss += 0.5 * (trust * (1 - (2 * overlap + 20) / (sizes + 20))).mean()
    for index in (index for index, sample in enumerate(drawn) if sample.spoilt):
        skin = logits[index, 1:, truth[index, 0] > 0.5].sort(descending=True).values
        spoilt, sound = (1 + int(share * skin.shape[1]) for share in (SURELY_SPOILT, SURELY_SOUND))
        faults = functional.softplus(-skin[:, :spoilt]), functional.softplus(skin[:, -sound:])
        loss += 0.25 * sum(fault.nanmean().nan_to_num() for fault in faults) / len(drawn)
    return loss
