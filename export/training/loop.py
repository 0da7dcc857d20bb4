"""The training loop that every model shares: seeded, resumable, and averaged."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from timm.utils.model_ema import ModelEmaV3
from torch import Tensor, nn

from edge.errors import InputError
from edge.terminal import progress
from export.checkpoints import Design, save_checkpoint

log = logging.getLogger(__name__)

SAVE_EVERY_STEPS = 200


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    seed: int = 0

    def rate_factor(self, step: int) -> float:
        """A short warm-up, a plateau, and a straight fall over the last 60%."""
        warm_up = (step + 1) / min(150, 0.06 * self.steps)
        return min(warm_up, 1, 0.01 + (1 - step / self.steps) / 0.6)


def fit(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    loss_of_new_batch: Callable[[np.random.Generator], Tensor],
    schedule: Schedule,
    design: Design,
    run: Path,
) -> Path:
    """Trains from where the run left off, and saves the moving average of the weights."""
    resume_file = run / "resume" / f"{design.name}.pt"
    average = ModelEmaV3(model, decay=1 - 1 / max(2, schedule.steps / 25), use_warmup=True)
    rates = [group["lr"] for group in optimizer.param_groups]
    parts = {"model": model, "average": average, "optimizer": optimizer}
    first_step, identity = 0, design.model_dump_json(exclude={"credit"})
    if resume_file.exists():
        saved = torch.load(resume_file, map_location="cpu", weights_only=True)
        if saved["design"] != identity:
            raise InputError(f"{resume_file} is of another model or other labels. Use a new --out.")
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        first_step = saved["step"]
        log.info("Resuming %s at step %d", design.name, first_step)
    model.train()
    losses, since = [], time.monotonic()
    for step in progress(range(first_step, schedule.steps), f"Training {design.name}"):
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * schedule.rate_factor(step)
        # Seeded by the step, so that a resumed run sees what an unbroken one would.
        loss = loss_of_new_batch(np.random.default_rng((schedule.seed, step)))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        if nn.utils.clip_grad_norm_(model.parameters(), 10).isfinite():
            optimizer.step()
            average.update(model, step)
        losses.append(loss.item())
        if (step + 1) % SAVE_EVERY_STEPS == 0 or step + 1 == schedule.steps:
            state = {name: part.state_dict() for name, part in parts.items()}
            resume_file.parent.mkdir(parents=True, exist_ok=True)
            torch.save(
                {**state, "step": step + 1, "design": identity},
                resume_file.with_suffix(".part"),
            )
            resume_file.with_suffix(".part").replace(resume_file)
            speed = len(losses) * schedule.batch / (time.monotonic() - since)
            log.info("Step %d: loss %.3f, %.0f pictures/s", step + 1, np.mean(losses), speed)
            losses, since = [], time.monotonic()
    return save_checkpoint(run, design, average.module)
