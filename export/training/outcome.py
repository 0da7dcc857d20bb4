"""What a training command ends with: a score, what the result costs to run, and what to do next."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

from edge.decision.fusion import softmax
from edge.grading.grader import Grader, open_grader
from edge.inspection.views import whole_view
from edge.parity.samples import simulated_samples
from edge.runtime.manifest import Calibration, HeadCalibration
from edge.settings.config import STANDARD_NAME, Config
from edge.settings.documents import read_yaml
from edge.standard.choice import named_manifest
from export.checkpoints import Checkpoint, calibration_file
from export.to_onnx import gmacs
from export.training import thresholds
from export.training.calibration import ask, truth_of, validation_samples
from export.training.datasets import Data

TIMED_FRUIT = 8


def print_scores(run: Path, checkpoints: Sequence[Checkpoint], val: Data, crops: int) -> None:
    """Scores each classifier on the validation fruit, as it was photographed."""
    usual, views = named_manifest(STANDARD_NAME), Config().belt.views
    for checkpoint in checkpoints:
        design, fitted = checkpoint.design, calibration_file(run, checkpoint.design.name)
        samples, taken = validation_samples(val, design, crops)
        logits = ask(run, checkpoint, samples).logits[:taken]
        right = thresholds.is_right(logits, truth_of(samples[:taken], design.labels))
        said = f"{design.name}: {right.mean():.0%} right on {taken} validation photos"
        if design.role != "variety":
            heads = read_yaml(fitted, Calibration).heads if fitted.exists() else {}
            head = heads.get(design.name, HeadCalibration())
            unsure = softmax(logits / head.temperature).max(axis=1) < head.min_confidence
            said += f", and {unsure.mean():.0%} would be rechecked"
        # The standard encoder sees one view of a fruit, and every other model all of them.
        before = usual.members[0].gmacs + views * usual.grader.gmacs
        replaced = {"variety": usual.members[0].gmacs, "grade": views * usual.grader.gmacs}
        own = gmacs(design, checkpoint.load()) * (1 if design.role == "variety" else views)
        times = (before - replaced.get(design.role, 0) + own) / before
        print(f"{said}. With it a fruit takes about {times:.1f} times the standard bundle's work.")


def print_speed(bundle: Path, config: Config) -> None:
    """Times a new bundle against the one that the settings name, if both run here."""
    if named_manifest(bundle).target != "cpu":
        return
    with open_grader(config) as grader:
        before_s = _seconds_a_fruit(grader, config)
    with open_grader(config.model_copy(update={"bundle": bundle})) as grader:
        after_s = _seconds_a_fruit(grader, config)
    print(
        f"On this machine its models take {after_s * 1000:.0f} ms a fruit, which is "
        f"{after_s / before_s:.1f} times as long as those of {config.bundle}."
    )


def _seconds_a_fruit(grader: Grader, config: Config) -> float:
    crops = simulated_samples().crops[:TIMED_FRUIT]
    started_s = time.perf_counter()
    for view in (whole_view(crop, grader.inspector.side_px) for crop in crops):
        evidence = grader.next_looks([([], view)])
        for _ in range(config.belt.views - 1):
            evidence += grader.next_looks([(evidence, view)])
        grader.examined([evidence])
    return (time.perf_counter() - started_s) / len(crops)
