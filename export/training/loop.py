"""The training loop that every model shares: seeded, resumable, and averaged."""

from __future__ import annotations

import io
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from timm.utils.model_ema import ModelEmaV3
from torch import Tensor, nn

from edge.errors import InputError
from edge.files import write_whole
from edge.system.terminal import progress
from export.training.hardware import on_first_process, rank, share_gradients

log = logging.getLogger(__name__)

SAVE_EVERY_STEPS = 200
MAX_GRADIENT_NORM = 10


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    seed: int = 0
    # Batches whose gradients make one step.
    accumulation: int = 1
    warm_restarts: bool = False

    def rate_factor(self, step: int) -> float:
        """A short warm-up, a plateau, and a straight fall over the last 60%.

        With warm restarts, two cosine falls, the second twice as long as the first.
        """
        done = step / self.steps
        if self.warm_restarts:
            phase = done * 3 if done < 1 / 3 else (done - 1 / 3) * 1.5
            return (1 + math.cos(math.pi * phase)) / 2
        return min((step + 1) / min(150, 0.06 * self.steps), 1, 0.01 + (1 - done) / 0.6)


def fit(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    loss_of_new_batch: Callable[[np.random.Generator], Tensor],
    schedule: Schedule,
    resume_file: Path,
    identity: str,
) -> None:
    """Trains from where the run left off, and leaves the moving average of the weights in `model`.

    `identity` says what is trained on what, so that nothing else resumes from the file.
    """
    average = ModelEmaV3(model, decay=1 - 1 / max(2, schedule.steps / 25), use_warmup=True)
    rates = [group["lr"] for group in optimizer.param_groups]
    parts = {"model": model, "average": average, "optimizer": optimizer}
    first_step = 0
    if resume_file.exists():
        saved = torch.load(resume_file, map_location="cpu", weights_only=True)
        if saved["identity"] != identity:
            raise InputError(f"{resume_file} is of another model or other data. Use a new --out.")
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        first_step = saved["step"]
        log.info("Resuming %s at step %d", resume_file.stem, first_step)

    def save(step: int) -> None:
        state, buffer = {name: part.state_dict() for name, part in parts.items()}, io.BytesIO()
        torch.save({**state, "step": step, "identity": identity}, buffer)
        write_whole(resume_file, buffer.getvalue())

    losses, since = [], time.monotonic()
    save_every = min(SAVE_EVERY_STEPS, max(20, schedule.steps // 5))
    for step in progress(range(first_step, schedule.steps), f"Training {resume_file.stem}"):
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * schedule.rate_factor(step)
        # Seeded by the step, so that a resumed run sees what an unbroken one would.
        rng = np.random.default_rng((schedule.seed, step, rank()))
        torch.manual_seed(int(rng.spawn(1)[0].integers(2**31)))
        losses += _step(model, optimizer, partial(loss_of_new_batch, rng), schedule.accumulation)
        average.update(model, step)
        if (step + 1) % save_every == 0 or step + 1 == schedule.steps:
            _report(step + 1, losses, len(losses) * schedule.batch / (time.monotonic() - since))
            on_first_process(partial(save, step + 1))
            losses, since = [], time.monotonic()
    model.load_state_dict(average.module.state_dict())
    model.eval()


def _step(
    model: nn.Module, optimizer: torch.optim.Optimizer, new_loss: Callable[[], Tensor], batches: int
) -> list[float]:
    """A step whose gradient is not finite changes nothing, batch norm's statistics included."""
    statistics = [buffer.clone() for buffer in model.buffers()]
    optimizer.zero_grad()
    losses = []
    for _ in range(batches):
        loss = new_loss()
        torch.autograd.backward(loss / batches)
        losses.append(loss.item())
    share_gradients(model)
    if nn.utils.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM).isfinite():
        optimizer.step()
        return losses
    for buffer, before in zip(model.buffers(), statistics, strict=True):
        buffer.copy_(before)
    return []


def _report(step: int, losses: list[float], pictures_per_s: float) -> None:
    if not losses:
        raise InputError(f"No loss up to step {step} was a number. Try another --backbone.")
    log.info("Step %d: loss %.3f, %.0f pictures/s", step, np.mean(losses), pictures_per_s)
