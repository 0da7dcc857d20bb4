"""When two models' outputs count as the same decision."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from edge.decision.fusion import sigmoid, softmax
from edge.inspection.detection import boxes_of, without_duplicates
from edge.media.boxes import ious
from edge.runtime.manifest import Parity
from edge.runtime.runner import Runner
from edge.types import Floats, Mask, Picture

Outputs = Mapping[str, Floats]

MIN_AGREEMENT = 0.995
# Below this a label or a box is a guess, which no rule acts on alone.
HELD_FROM = 0.5
# Routing rests on confidences, so the same label is not enough.
MAX_PROBABILITY_SHIFT = 0.1
MAX_HEAT_SHIFT = 0.25
# As a share of the picture.
MAX_MASK_SHIFT = 0.005
MAX_SCORE_SHIFT = 0.15
MIN_BOX_IOU = 0.8
# As a share of how far the samples' embeddings lie from their mean.
MAX_EMBEDDING_SHIFT = 0.25


def same_decisions(pictures: Picture, expected: Outputs, found: Outputs) -> Mask:
    """A verdict for each crop or, from the detector, for each fruit that either one finds."""
    if "scores" in expected:
        return _same_boxes(pictures.shape[1:3], expected, found)
    same = np.ones(len(pictures), bool)
    if "logits" in expected:
        before, after = softmax(expected["logits"]), softmax(found["logits"])
        guessed = np.maximum(before, after).max(axis=1) < HELD_FROM
        same &= guessed | (before.argmax(axis=1) == after.argmax(axis=1))
        same &= np.abs(before - after).max(axis=1) <= MAX_PROBABILITY_SHIFT
    for name in expected.keys() & {"fruit_logit", "decay_logit"}:
        shift = sigmoid(expected[name]) - sigmoid(found[name])
        same &= np.abs(shift) <= MAX_PROBABILITY_SHIFT
    if "heat" in expected:
        shift = np.minimum(expected["heat"], 1) - np.minimum(found["heat"], 1)
        same &= np.abs(shift).max(axis=1) <= MAX_HEAT_SHIFT
    if "masks" in expected:
        shift = np.abs(expected["masks"] - found["masks"]).mean(axis=(2, 3))
        same &= shift.max(axis=1) <= MAX_MASK_SHIFT
    if "embedding" in expected:
        spread = np.sqrt(expected["embedding"].var(axis=0).sum())
        shift = np.linalg.norm(expected["embedding"] - found["embedding"], axis=1)
        same &= shift <= MAX_EMBEDDING_SHIFT * spread + 1e-3
    return same


def _same_boxes(shape: tuple[int, ...], expected: Outputs, found: Outputs) -> Mask:
    def repeated(first: Outputs, second: Outputs) -> Mask:
        held = without_duplicates(boxes_of(first, shape, HELD_FROM))
        other = boxes_of(second, shape, HELD_FROM - MAX_SCORE_SHIFT)
        alike = np.abs(held.scores[:, None] - other.scores) <= MAX_SCORE_SHIFT
        return np.asarray(
            np.any(alike & (ious(held.boxes_xyxy, other.boxes_xyxy) >= MIN_BOX_IOU), axis=1)
        )

    kept, accounted_for = repeated(expected, found), repeated(found, expected)
    # An empty frame is one case, and a phantom box one more.
    return np.array([*(kept.tolist() or [True]), *accounted_for[~accounted_for]])


def parity_of(source: Runner, converted: Runner, batches: Iterable[Picture]) -> Parity:
    """Raises if either gives NaN."""
    runs = [(pictures, source.run(pictures), converted.run(pictures)) for pictures in batches]
    if "scores" not in runs[0][1]:
        pictures, before, after = zip(*runs, strict=True)
        runs = [(np.concatenate(pictures), _joined(before), _joined(after))]
    same = np.concatenate([same_decisions(*run) for run in runs])
    return Parity(agreement=float(same.mean()), cases=len(same))


def _joined(parts: tuple[Outputs, ...]) -> dict[str, Floats]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def passes(parity: Parity) -> bool:
    return parity.agreement >= MIN_AGREEMENT


def describe(parity: Parity) -> str:
    return f"{round(parity.agreement * parity.cases)} of {parity.cases} the same"
