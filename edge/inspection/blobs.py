"""Finds patches of a fruit's colour without any model, for what the detector overlooks."""

from __future__ import annotations

import cv2
import numpy as np

from edge.types import Floats, Mask, Picture

# In levels, from the colour of most of the picture.
MIN_COLOUR, MIN_COLOUR_IN_HAZE = 10, 4
MIN_AREA_PX, MAX_ELONGATION = 12, 2.5


def coloured_parts(image_bgr: Picture, side_px: int) -> tuple[Mask, int]:
    """Where a small copy is yellow, red or green, as a belt seldom is, and that copy's step."""
    step = -(-max(image_bgr.shape) // side_px)
    small = cv2.blur(np.ascontiguousarray(image_bgr[::step, ::step]), (3, 3)).astype(np.float32)
    warmth = np.maximum(small[..., 1], small[..., 2]) - small[..., 0]
    least = np.clip(np.ptp(small) / 12, MIN_COLOUR_IN_HAZE, MIN_COLOUR)
    return warmth > max(0, float(np.median(warmth[::3, ::3]))) + least, step


def blobs_in(parts: Mask, step: int) -> Floats:
    """The boxes, in the full picture, of the compact patches that lie wholly inside it."""
    x, y, width, height, area = cv2.connectedComponentsWithStats(parts.view(np.uint8))[2][1:].T
    inside = (x > 0) & (y > 0) & (x + width < parts.shape[1]) & (y + height < parts.shape[0])
    compact = np.maximum(width, height) < MAX_ELONGATION * np.minimum(width, height)
    kept = inside & compact & (area >= np.maximum(MIN_AREA_PX, width * height / 2))
    return np.asarray(np.column_stack([x, y, x + width, y + height])[kept] * float(step))
