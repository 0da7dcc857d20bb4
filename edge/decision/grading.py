"""One grade from several views, and what the heat map says about it."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from edge.types import Floats, View

HEAT_SIDE = 64


@dataclass(frozen=True)
class Grade:
    rank: int  # 0 is the best grade
    confidence: float
    view_index: int


def worst_view_grade(probabilities: Floats, lone_view_confidence: float) -> Grade:
    """The worst view counts, since a defect may show on one side only.

    A bad verdict that no other view shares could be glare or a stem. Unless it is very sure,
    it shares its confidence with the next worst view, which sends the fruit to recheck.
    """
    # Of equally likely grades, the worse.
    ranks = probabilities.shape[1] - 1 - probabilities[:, ::-1].argmax(axis=1)
    rank = int(ranks.max())
    # The best grade has to hold on every side; a worse one needs only its clearest view.
    support = probabilities[:, rank] if rank else -probabilities[:, 0]
    index = int(np.where(ranks == rank, support, -np.inf).argmax())
    confidence = float(probabilities[index, rank])
    others = np.delete(probabilities[:, rank], index)
    if len(others) and (ranks == rank).sum() == 1 and confidence < lone_view_confidence:
        confidence = (confidence + float(others.max())) / 2
    return Grade(rank, confidence, index)


def with_decay(by_view: Floats, decay_logit: float, lenience: float) -> Floats:
    """Either model can condemn a fruit and neither can clear it, since they miss different things.

    `by_view` are the grade model's probabilities, and `lenience` is taken off its lower grades.
    """
    odds = by_view.astype(float)
    odds[:, 1:] *= np.exp(-lenience)
    odds[:, -1] += odds[:, 0] * np.exp(decay_logit)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def attention(heat: Floats, view: View, threshold: float) -> tuple[float, tuple[float, float]]:
    """The share of the fruit's box that is above the threshold, and the hottest point in it.

    This is where the model looked. It is no measure of damaged area.
    """
    fine = cv2.resize(heat, (HEAT_SIDE, HEAT_SIDE), interpolation=cv2.INTER_CUBIC)
    # Where the map is at full scale, the middle of the hot patch wins.
    smooth = cv2.GaussianBlur(fine, (0, 0), HEAT_SIDE / 32)
    window, box = np.array(view.window_xyxy), np.array(view.box_xyxy)
    origin, cell = np.tile(window[:2], 2), np.tile(window[2:] - window[:2], 2) / HEAT_SIDE
    x0, y0, x1, y1 = np.clip(np.round((box - origin) / cell), 0, HEAT_SIDE).astype(int)
    inside = (slice(y0, max(y1, y0 + 1)), slice(x0, max(x1, x0 + 1)))
    coldest, hottest, _, (x, y) = cv2.minMaxLoc(smooth[inside])
    peak = origin[:2] + np.array([x0 + x + 0.5, y0 + y + 0.5]) * cell[:2]
    peak_x, peak_y = (
        np.clip(peak, box[:2], box[2:]) if hottest > coldest else (box[:2] + box[2:]) / 2
    )
    return float((fine[inside] > threshold).mean()), (float(peak_x), float(peak_y))
