"""One grade from several views, and what the heat map says about it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edge.types import Floats, Mask, Skin, View

HEAT_SIDE, MARKED_HEAT_SIDE = 64, 32
# How much the grade model's map counts where there are measured blemishes too.
BESIDE_MARKS = 0.6


@dataclass(frozen=True)
class Grades:
    """A place for each fruit in each."""

    rank: Mask  # 0 is the best grade
    confidence: Floats
    view_index: Mask


def worst_view_grades(
    chances: Floats, lone_view_confidence: float, strictness: float = 0
) -> Grades:
    """Takes fruit, views and grades. The worst view counts, since a defect may show on one side.

    A bad verdict that no other view shares could be glare or a stem. Unless it is very sure,
    it shares its confidence with the next worst view, which sends the fruit to recheck.
    """
    fruit, grades = np.arange(len(chances)), chances.shape[2]
    odds = chances * np.exp(strictness * np.linspace(0, 1, grades))
    chances = odds / odds.sum(axis=2, keepdims=True)
    # Of equally likely grades, the worse.
    ranks = grades - 1 - chances[..., ::-1].argmax(axis=2)
    rank = ranks.max(axis=1)
    of_rank, agrees = chances[fruit, :, rank], ranks == rank[:, None]
    # The best grade has to hold on every side; a worse one needs only its clearest view.
    support = np.where(rank[:, None] > 0, of_rank, -of_rank)
    index = np.where(agrees, support, -np.inf).argmax(axis=1)
    confidence, others = of_rank[fruit, index], np.where(agrees, -1, of_rank).max(axis=1)
    lone = (agrees.sum(axis=1) == 1) & (others >= 0) & (confidence < lone_view_confidence)
    return Grades(rank, np.where(lone, (confidence + others) / 2, confidence), index)


def with_decay(by_view: Floats, decay_logit: float | Floats, lenience: float) -> Floats:
    """Either model can condemn a fruit and neither can clear it, since they miss different things.

    `by_view` are the grade model's probabilities, and `lenience` is taken off its lower grades.
    """
    odds = by_view.astype(float)
    odds[:, 1:] *= np.exp(-lenience)
    odds[:, -1] += odds[:, 0] * np.exp(decay_logit)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def heat_map(grade_heat: Floats, skin: Skin | None) -> Floats:
    """The grade model's map, under the finer one of the blemishes that were measured."""
    heat = grade_heat.reshape(math.isqrt(len(grade_heat)), -1)
    if not (skin and skin.blemish_px2):
        return heat
    size = (MARKED_HEAT_SIDE, MARKED_HEAT_SIDE)
    coarse = np.minimum(cv2.resize(heat, size, interpolation=cv2.INTER_CUBIC), 1)
    marks = cv2.resize(skin.marks, size, interpolation=cv2.INTER_AREA)
    return np.asarray(np.maximum(BESIDE_MARKS * coarse, marks * (1 + BESIDE_MARKS * coarse)))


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
