"""The geometry of boxes, each given as x0, y0, x1, y1."""

from __future__ import annotations

import numpy as np

from edge.types import Box, Floats


def as_box(corners: Floats) -> Box:
    x0, y0, x1, y1 = corners.tolist()
    return x0, y0, x1, y1


def areas(boxes_xyxy: Floats) -> Floats:
    return np.asarray((boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]).prod(axis=1))


def overlaps(first_xyxy: Floats, second_xyxy: Floats) -> Floats:
    """The area that each box of the first set shares with each of the second."""
    low = np.maximum(first_xyxy[:, None, :2], second_xyxy[:, :2])
    high = np.minimum(first_xyxy[:, None, 2:], second_xyxy[:, 2:])
    return np.asarray(np.maximum(high - low, 0).prod(axis=2))


def ious(first_xyxy: Floats, second_xyxy: Floats) -> Floats:
    shared = overlaps(first_xyxy, second_xyxy)
    return np.asarray(shared / (areas(first_xyxy)[:, None] + areas(second_xyxy) - shared))
