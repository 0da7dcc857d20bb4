"""Whether two pictures show the same scene."""

from __future__ import annotations

import cv2

from edge.types import Picture

THUMBNAIL_WH = (160, 160)
UNCHANGED_LEVELS = 24


def thumbnail(image_bgr: Picture) -> Picture:
    return cv2.resize(image_bgr, THUMBNAIL_WH, interpolation=cv2.INTER_AREA)


def look_alike(first: Picture, second: Picture) -> bool:
    """Whether nothing has moved, come or gone between two small copies of pictures."""
    return (
        cv2.norm(cv2.blur(first, (1, 5)), cv2.blur(second, (1, 5)), cv2.NORM_INF) < UNCHANGED_LEVELS
    )
