"""Cuts a fruit's view out of a picture. Training and grading both crop here."""

from __future__ import annotations

import numpy as np

from edge.media.boxes import as_box
from edge.media.pictures import resized
from edge.types import Floats, Picture, View

MARGIN = 1.12
PADDING_GREY = 114


def cut_view(
    image_bgr: Picture, box_xyxy: Floats, score: float, side_px: int, margin: float = MARGIN
) -> View:
    """A square round the box, so that the fruit keeps its shape."""
    height, width = image_bgr.shape[:2]
    centre = (box_xyxy[:2] + box_xyxy[2:]) / 2
    window_px = max(2.0, float(max(box_xyxy[2:] - box_xyxy[:2])) * margin)
    window = np.round(np.concatenate([centre - window_px / 2, centre + window_px / 2]))
    x0, y0, x1, y1 = inside = np.clip(window, 0, (width, height) * 2).astype(int)
    # Scaled before it is padded, so that a large photo costs no large copy.
    scale = np.tile(side_px / (window[2:] - window[:2]), 2)
    left, top, right, bottom = np.floor((inside - np.tile(window[:2], 2)) * scale + 1e-6).astype(
        int
    )
    crop = np.full((side_px, side_px, 3), PADDING_GREY, np.uint8)
    target = crop[top : max(bottom, top + 1), left : max(right, left + 1)]
    target[:] = resized(image_bgr[y0:y1, x0:x1], target.shape[1], target.shape[0])
    return View(crop, as_box(window), as_box(box_xyxy), score)


def whole_view(image_bgr: Picture, side_px: int) -> View:
    height, width = image_bgr.shape[:2]
    return cut_view(image_bgr, np.array([0.0, 0.0, width, height]), 1.0, side_px, margin=1)
