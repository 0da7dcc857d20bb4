"""Fits the encoder at a small size to say what it says at its published one. No label is used."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save

from edge.files import write_whole
from edge.system.terminal import progress
from export.networks.siglip import PUBLISHED_SIDE_PX, PictureTower
from export.training.classifier_samples import GradeSamples, VarietySamples
from export.training.datasets import Data
from export.training.features import as_input
from export.training.hardware import best_device, mixed_precision
from export.training.loop import Schedule, fit
from export.training.photo_samples import Sample, varied_fruit

log = logging.getLogger(__name__)

# 81 patches: the most that two CPU cores can give each of ten fruit a second.
SIDE_PX = 144
POSITIONS_RATE, OTHERS_RATE = 4e-3, 4e-4


def shrunk_tower(data: Data, run: Path, schedule: Schedule, crops: int) -> PictureTower:
    """Takes the run's fitted parameters if it has them."""
    tower, fitted = PictureTower(SIDE_PX).to(best_device()), run / "shrunk.weights"
    if not fitted.exists():
        _fit(tower, _samples(data, crops), run, schedule)
        write_whole(fitted, save({name: p.data for name, p in tower.adjustable().items()}))
    tower.load_state_dict(load_file(fitted), strict=False)
    return tower.cpu().eval()


def _samples(data: Data, count: int) -> list[Sample]:
    """Fruit as it was photographed, and cut-outs, defects and other things on new grounds."""
    rng = np.random.default_rng(0)
    staged = [kind(data, PUBLISHED_SIDE_PX) for kind in (VarietySamples, GradeSamples)]

    def sample(number: int) -> Sample:
        if number % 2:
            return staged[number // 2 % 2].make(rng)
        return Sample(varied_fruit(rng, data.photos.draw(rng), PUBLISHED_SIDE_PX, any_one=True), ())

    return [sample(number) for number in progress(range(count), "Cropping")]


def _fit(tower: PictureTower, samples: list[Sample], run: Path, schedule: Schedule) -> None:
    teacher = PictureTower().to(best_device())
    with torch.no_grad(), mixed_precision():
        batches = torch.split(as_input(samples, PUBLISHED_SIDE_PX), schedule.batch)
        wanted = torch.cat([teacher(batch) for batch in progress(batches, "Asking the teacher")])
    pictures = as_input(samples, SIDE_PX)

    def loss_of_new_batch(rng: np.random.Generator) -> torch.Tensor:
        chosen = rng.choice(len(samples), schedule.batch, replace=False)
        with mixed_precision():
            found: torch.Tensor = tower(pictures[chosen])
        return 100 * (1 - (found * wanted[chosen]).sum(1)).mean()

    free = torch.nn.ParameterList(p.requires_grad_() for p in tower.adjustable().values())
    others = [parameter for parameter in free if parameter is not tower.positions]
    groups: list[dict[str, Any]] = [
        {"params": [tower.positions], "lr": POSITIONS_RATE},
        {"params": others},
    ]
    optimizer = torch.optim.Adam(groups, OTHERS_RATE)
    fit(
        free,
        optimizer,
        loss_of_new_batch,
        schedule,
        run / "resume" / "shrunk.pt",
        str(len(samples)),
    )
