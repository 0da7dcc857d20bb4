"""Makes a run's confidences mean what they say, sets its thresholds, and fills its gallery."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
import yaml

from edge.decision.fusion import fuse, softmax
from edge.decision.gallery import References, joined
from edge.files import write_whole
from edge.runtime.manifest import Calibration, HeadCalibration, MemberCalibration, Profile, Stage
from edge.settings.documents import read_yaml
from edge.types import Floats, Mask
from export.checkpoints import Checkpoint, Design, calibration_file, checkpoints_in, references_file
from export.to_onnx import gmacs
from export.training import thresholds
from export.training.classifier_samples import VAL_CROPS, fixed_samples, samples_for
from export.training.datasets import Data
from export.training.features import cached_features, pooled_of
from export.training.hardware import on_first_process
from export.training.losses import allowed_labels
from export.training.photo_samples import Sample

log = logging.getLogger(__name__)

REFERENCE_CROPS_A_VARIETY = 40


@dataclass(frozen=True)
class Aim:
    profile: Profile = "line"
    # The share of fruit that may be routed as unsure.
    budget: float = 0.15
    crops: int = VAL_CROPS


@dataclass(frozen=True)
class Said:
    logits: Floats
    embeddings: Floats


@torch.no_grad()
def ask(
    run: Path, checkpoint: Checkpoint, samples: Sequence[Sample], *, mirrored: bool = False
) -> Said:
    network, design = checkpoint.load(), checkpoint.design
    features = cached_features(run, design, network, samples)
    if mirrored:
        turned = [replace(sample, crop_bgr=sample.crop_bgr[:, ::-1].copy()) for sample in samples]
        features = (features + cached_features(run, design, network, turned)) / 2
    pooled = pooled_of(features)
    logits = network.head(pooled)[:, : len(design.labels)] if design.labels else pooled[:, :0]
    return Said(logits.double().cpu().numpy(), network.embedding(pooled).cpu().numpy())


def truth_of(samples: Sequence[Sample], labels: Sequence[str]) -> Mask:
    return allowed_labels(samples, labels).cpu().numpy()


def _save(run: Path, subject: str, calibration: Calibration) -> None:
    text = yaml.safe_dump(calibration.model_dump(mode="json", exclude_unset=True), sort_keys=False)
    on_first_process(lambda: write_whole(calibration_file(run, subject), text.encode()))


def validation_samples(val: Data, design: Design, crops: int) -> tuple[list[Sample], int]:
    """Crops of real fruit, and how many of the first show it as it was photographed."""
    samples = fixed_samples(val, design, crops, real_only=True)
    return samples, len(samples_for(val, design).as_taken(crops)) or len(samples)


def calibrate_head(run: Path, head: Checkpoint, val: Data, aim: Aim) -> Calibration:
    samples, taken = validation_samples(val, head.design, aim.crops)
    # Fitted to the varied crops, which are harder, it would doubt fruit as it is photographed.
    logits, truth = (
        ask(run, head, samples).logits[:taken],
        truth_of(samples[:taken], head.design.labels),
    )
    (temperature,), _ = thresholds.fit_fusion(logits[:, None], truth)
    floor = thresholds.least_safe_floor(softmax(logits / temperature), truth)
    fitted = HeadCalibration(temperature=temperature, min_confidence=floor)
    _save(run, head.design.name, calibration := Calibration(heads={head.design.name: fitted}))
    return calibration


def calibrate_varieties(run: Path, train: Data, val: Data, aim: Aim) -> Calibration:
    members, paper = checkpoints_in(run, "variety"), aim.profile == "paper"
    names, largest = (
        [m.design.name for m in members],
        max(members, key=lambda m: m.design.side_px or 0),
    )
    samples, taken = validation_samples(val, largest.design, aim.crops)
    logits = np.stack([ask(run, member, samples, mirrored=paper).logits for member in members], 1)
    truth = truth_of(samples, largest.design.labels)
    temperatures, priors = thresholds.fit_fusion(logits, truth)
    fused, stages = fuse(logits, temperatures, priors), []
    if aim.profile == "line":
        costs = np.array([gmacs(member.design, member.load()) for member in members])
        cascade = thresholds.cheapest_cascade(logits, temperatures, priors, costs, truth)
        stages = [
            Stage(member=names[index], exit_gap=gap)
            for index, gap in zip(cascade.members, cascade.exit_gaps, strict=True)
        ]
        fused = cascade.probabilities
        log.info(
            "The cascade costs %.1f GMAC a view, against %.1f.", cascade.mean_cost, costs.sum()
        )
    # The budget is for fruit as it is photographed. The varied crops after those are harder.
    published = [Calibration().min_confidence] if paper else []
    limits = thresholds.routing_thresholds(fused[:taken], truth[:taken], aim.budget, published)
    routed = thresholds.is_routed(fused, *limits)
    right = thresholds.is_right(fused, truth)
    log.info(
        "On validation, %.1f%% right and %.1f%% routed.",
        *(100 * x[:taken].mean() for x in (right, routed)),
    )
    calibration = Calibration(
        profile=aim.profile,
        members={
            name: MemberCalibration(temperature=temperature, prior=prior)
            for name, temperature, prior in zip(names, temperatures, priors, strict=True)
        },
        cascade=tuple(stages),
        min_confidence=limits[0],
        min_gap=limits[1],
    )
    _save(run, "variety", calibration)
    own = [m for m in members if not stages or m.design.name == stages[0].member]
    encoders = checkpoints_in(run, "encoder") or own
    return calibration.model_copy(
        update=_fill_gallery(run, encoders, largest, train, samples, routed)
    )


def _fill_gallery(
    run: Path,
    encoders: Sequence[Checkpoint],
    member: Checkpoint,
    train: Data,
    val_samples: Sequence[Sample],
    routed: Mask,
) -> dict[str, object]:
    def embedded(samples: Sequence[Sample]) -> Floats:
        return joined(ask(run, encoder, samples).embeddings for encoder in encoders)

    varieties = member.design.labels
    drawn = fixed_samples(
        train, member.design, REFERENCE_CROPS_A_VARIETY * len(varieties), real_only=True
    )
    embeddings, truth = embedded(drawn), truth_of(drawn, varieties)
    # A crop that is only known to be some apple is a reference for none.
    truth &= truth.sum(axis=1, keepdims=True) == 1
    references = References.of(
        [
            (name, embeddings[rows])
            for name, rows in zip(varieties, truth.T, strict=True)
            if rows.any()
        ]
    )
    matches = [references.match(embedding[None]) for embedding in embedded(val_samples)]
    right = np.array([m.variety in s.labels for m, s in zip(matches, val_samples, strict=True)])
    limits = thresholds.gallery_limits(matches, right, routed)
    on_first_process(lambda: write_whole(references_file(run), references.as_file()))
    _save(run, "gallery", Calibration(gallery=limits))
    return {"gallery": limits}


def ensemble_opinions(run: Path, samples: Sequence[Sample]) -> Floats:
    """What a run's members together say of each crop, for a student to learn from."""
    members, path = checkpoints_in(run, "variety"), calibration_file(run, "variety")
    fitted = read_yaml(path, Calibration).members if path.exists() else {}
    weights = [fitted.get(member.design.name, MemberCalibration()) for member in members]
    return fuse(
        np.stack([ask(run, member, samples).logits for member in members], 1),
        np.array([member.temperature for member in weights]),
        np.array([member.prior for member in weights]),
    ).astype(np.float32)
