"""Fits a head on a frozen backbone's cached features: minutes on a CPU."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from edge.system.terminal import progress
from export.checkpoints import Design
from export.networks.classifiers import Classifier, logits_and_cam
from export.training.features import cached_features, pooled_of
from export.training.losses import HeadTargets, allowed_labels, head_loss, member_loss, surprise
from export.training.photo_samples import Sample

log = logging.getLogger(__name__)

WEIGHT_DECAYS = (1e-1, 1e-2, 1e-3)
ITERATIONS = 100
Head = tuple[Tensor, Tensor]  # weight and bias


def fit_head(
    run: Path, design: Design, network: Classifier, train: Sequence[Sample], val: Sequence[Sample]
) -> None:
    """Sets the network's head, with the weight decay that does best on the validation crops."""
    features = cached_features(run, design, network, train)
    if design.role == "variety":
        allowed = allowed_labels(train, design.labels)

        def loss(head: Head) -> Tensor:
            logits = functional.linear(features, *head)
            return member_loss(logits[:, :-1], logits[:, -1], allowed)
    else:
        targets = HeadTargets.of(train, design.labels, features.shape[1])

        def loss(head: Head) -> Tensor:
            return head_loss(*logits_and_cam(features, *head), targets)

    held_out = pooled_of(cached_features(run, design, network, val))
    truth = allowed_labels(val, design.labels)

    def val_surprise(head: Head) -> float:
        """The loss at the best temperature, since calibration will find that."""
        logits = functional.linear(held_out, *head)[:, : len(design.labels)]
        sharpened = (logits * sharpness for sharpness in (0.7, 1, 1.4, 2, 2.8))
        return min(float(surprise(each.log_softmax(1), truth).mean()) for each in sharpened)

    outputs = network.head.out_features
    decays = progress(WEIGHT_DECAYS, f"Fitting {design.name}")
    heads = [_minimised(loss, pooled_of(features), outputs, decay) for decay in decays]
    network.head.weight.data, network.head.bias.data = head = min(heads, key=val_surprise)
    log.info("%s: validation loss %.3f", design.name, val_surprise(head))


def _minimised(loss: Callable[[Head], Tensor], pooled: Tensor, outputs: int, decay: float) -> Head:
    """Searches among heads for standardised features, where one decay suits every backbone."""
    centre, spread = pooled.mean(0), pooled.std(0)
    # Or a channel that is nearly dead would be blown up into noise.
    spread = spread + 0.1 * spread.mean() + 1e-6
    weight = pooled.new_zeros(outputs, len(centre), requires_grad=True)
    bias = pooled.new_zeros(outputs, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [weight, bias], max_iter=ITERATIONS, line_search_fn="strong_wolfe"
    )

    def head() -> Head:
        return weight / spread, bias - (weight / spread) @ centre

    def penalised() -> Tensor:
        optimizer.zero_grad()
        total = loss(head()) + decay * weight.square().sum()
        torch.autograd.backward(total)
        return total.detach()

    optimizer.step(penalised)  # type: ignore[no-untyped-call]
    with torch.no_grad():
        return head()
