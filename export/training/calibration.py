"""Makes confidences mean what they say, and sets the thresholds on them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import yaml
from scipy.optimize import minimize
from torch import nn

from edge.decision.fusion import fuse, softmax
from edge.errors import InputError
from edge.manifest import Calibration, MemberCalibration
from edge.pictures import resized
from edge.types import Floats, Mask
from export.bundling import CALIBRATION_FILE
from export.checkpoints import Design, load_run
from export.training.classifier_samples import GradeSamples, Sample, VarietySamples
from export.training.datasets import Data

WANTED_DIRECT_ACCURACY = 0.95
# Of the fruit that passes as the best grade, the share that may truly be of the worst.
TOLERATED_WORST_SHARE = 0.02
GAPS = np.linspace(0.2, 0.6, 9)
GRADE_FLOORS = np.linspace(0.7, 0.95, 6)


def calibrate_run(data: Data, run: Path, count: int) -> Calibration:
    if not data.cutouts:
        raise InputError(
            "The catalogue has no cutouts in its val split, so nothing to calibrate on."
        )
    _, *members, grader = load_run(run)
    rng = np.random.default_rng(0)
    side_px = max(design.side_px or 0 for design, _ in (*members, grader))
    varieties, grades = VarietySamples(data, side_px), GradeSamples(data, side_px)

    fruit = [sample for _ in range(count) if (sample := varieties.make(rng)).labels]
    logits = np.stack([_logits(*member, fruit) for member in members], axis=1)
    true_variety = _truth(fruit, members[0][0].labels)
    temperatures, priors = fit_fusion(logits, true_variety)

    graded = [grades.make(rng) for _ in range(count)]
    grade_logits, true_grade = _logits(*grader, graded), _truth(graded, grader[0].labels)
    (grade_temperature,), _ = fit_fusion(grade_logits[:, None], true_grade)

    calibration = Calibration(
        members={
            design.name: MemberCalibration(temperature=temperature, prior=prior)
            for (design, _), temperature, prior in zip(members, temperatures, priors, strict=True)
        },
        grade_temperature=grade_temperature,
        min_gap=least_safe_gap(fuse(logits, temperatures, priors), true_variety),
        min_grade_confidence=least_safe_floor(
            softmax(grade_logits / grade_temperature), true_grade
        ),
    )
    (run / CALIBRATION_FILE).write_text(yaml.safe_dump(calibration.model_dump()))
    return calibration


def fit_fusion(member_logits: Floats, truth: Mask) -> tuple[Floats, Floats]:
    """The temperatures and priors under which the fused result is likeliest."""
    members = member_logits.shape[1]

    def surprise(logs: Floats) -> float:
        fused = fuse(member_logits, np.exp(logs[:members]), np.exp(logs[members:]))
        return float(-np.log((fused * truth).sum(axis=1) + 1e-9).mean())

    best = np.exp(minimize(surprise, np.zeros(2 * members), bounds=[(-1.5, 1.5)] * 2 * members).x)
    return best[:members].round(3), (best[members:] / best[members:].sum()).round(3)


def least_safe_gap(probabilities: Floats, truth: Mask) -> float:
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    right = truth[np.arange(len(truth)), probabilities.argmax(axis=1)]
    for gap in GAPS:
        direct = (first >= Calibration().min_confidence) & (first - second >= gap)
        if direct.any() and right[direct].mean() >= WANTED_DIRECT_ACCURACY:
            break
    return round(float(gap), 2)


def least_safe_floor(probabilities: Floats, truth: Mask) -> float:
    for floor in GRADE_FLOORS:
        passed = probabilities[:, 0] >= floor
        if passed.any() and truth[passed, -1].mean() <= TOLERATED_WORST_SHARE:
            break
    return round(float(floor), 2)


def _truth(samples: list[Sample], labels: Sequence[str]) -> Mask:
    return np.array([[label in sample.labels for label in labels] for sample in samples])


@torch.inference_mode()
def _logits(design: Design, network: nn.Module, samples: list[Sample]) -> Floats:
    side = design.side_px or 0
    crops = torch.from_numpy(np.stack([resized(s.crop_bgr, side, side) for s in samples]))
    return torch.cat([network(batch)[0] for batch in torch.split(crops, 32)]).double().numpy()
