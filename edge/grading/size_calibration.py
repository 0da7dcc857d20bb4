"""edge-grade calibrate-size: one ball of known size under the camera."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

import numpy as np

from edge.errors import InputError
from edge.inspection.outline import ball_diameters_px
from edge.store.records import utc_now
from edge.store.scale import Scale
from edge.types import Frame

MAX_FRAMES, ENOUGH_SIGHTINGS = 600, 20
MAX_SPREAD = 0.03


def scale_from(frames: Iterable[Frame], ball_mm: float, height_mm: float | None) -> Scale:
    if height_mm is not None and height_mm < 2 * ball_mm:
        raise InputError(
            "The height is from the lens to the belt, in millimetres. It is too small."
        )
    diameters_px: list[float] = []
    for frame in islice(frames, MAX_FRAMES):
        diameters_px += ball_diameters_px(frame.image_bgr)
        if len(diameters_px) >= ENOUGH_SIGHTINGS:
            break
    if not diameters_px:
        raise InputError("No ball was seen. Use one that stands out from the belt, wholly in view.")
    low, middle, high = np.percentile(diameters_px, (10, 50, 90)).tolist()
    if high - low > MAX_SPREAD * middle:
        raise InputError(
            f"Round things from {low:.0f} to {high:.0f} pixels were seen. Take all but the ball "
            "out of view, and keep it near the middle."
        )
    height, width = frame.image_bgr.shape[:2]
    return Scale(
        ball_mm=ball_mm,
        ball_px=round(middle, 2),
        height_mm=height_mm,
        frame_wh=(width, height),
        calibrated_utc=utc_now(),
    )
