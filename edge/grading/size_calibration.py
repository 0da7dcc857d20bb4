"""edge-grade calibrate-size: one ball of known size under the camera."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

import numpy as np

from edge.errors import InputError
from edge.inspection.outline import balls_in
from edge.store.records import utc_now
from edge.store.scale import Scale
from edge.types import Frame, View

MAX_FRAMES, ENOUGH_SIGHTINGS = 600, 20
MAX_SPREAD = 0.03


def measure_ball(
    frames: Iterable[Frame], ball_mm: float, height_mm: float | None
) -> tuple[Scale, View]:
    """The scale that the ball gives, and a view of what was taken for the ball."""
    if height_mm is not None and height_mm < 2 * ball_mm:
        raise InputError(
            "The height is from the lens to the belt, in millimetres. It is too small."
        )
    seen: list[tuple[float, View]] = []
    for frame in islice(frames, MAX_FRAMES):
        seen += balls_in(frame.image_bgr)
        if len(seen) >= ENOUGH_SIGHTINGS:
            break
    if not seen:
        raise InputError("No ball was seen. Use one that stands out from the belt, wholly in view.")
    low, middle, high = np.percentile(
        [diameter_px for diameter_px, _ in seen], (10, 50, 90)
    ).tolist()
    if high - low > MAX_SPREAD * middle:
        raise InputError(
            f"Round things from {low:.0f} to {high:.0f} pixels were seen. Take all but the ball "
            "out of view, and keep it near the middle."
        )
    height, width = frame.image_bgr.shape[:2]
    scale = Scale(
        ball_mm=ball_mm,
        ball_px=round(middle, 2),
        height_mm=height_mm,
        frame_wh=(width, height),
        calibrated_utc=utc_now(),
    )
    return scale, seen[len(seen) // 2][1]
