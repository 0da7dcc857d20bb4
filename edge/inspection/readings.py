"""What someone who sets up a camera needs to know of its picture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.errors import InputError
from edge.inspection.clarity import BURNT_FROM, blur_and_smear
from edge.inspection.views import cut_view
from edge.types import Box, Picture

SIDE_PX, MOST_FRUIT = 96, 6
# Of what stops the line, so much is already worth mending.
MAX_BLUR_SHARE = 0.8
# The fruit's brighter skin, as a share of white.
LEAST_LEVEL, MOST_LEVEL = 0.45, 0.97
MAX_GLARE = 0.03
LEAST_FRUIT_PX = 80
CARD_LEVELS, CARD_UNEVENNESS, MOST_GAIN = (40, 240), 0.06, 2.2


@dataclass(frozen=True)
class Reading:
    value: float
    # None while it is as it should be.
    advice: str | None


def readings_of(image_bgr: Picture, fruit_xyxy: Sequence[Box]) -> dict[str, Reading]:
    """Taken on the fruit or, without any, on whatever lies in the middle."""
    boxes = np.array(fruit_xyxy[:MOST_FRUIT] or [_middle(image_bgr, 0.3)], np.float32)
    crops = [cut_view(image_bgr, box, 1, SIDE_PX).crop_bgr for box in boxes]
    blur, smear = np.median([blur_and_smear(crop) for crop in crops], axis=0).tolist()
    skins = np.array(crops)[:, SIDE_PX // 4 : -SIDE_PX // 4, SIDE_PX // 4 : -SIDE_PX // 4]
    level = float(np.percentile(skins.max(axis=3), 80)) / 255
    glare = float((skins.min(axis=3) >= BURNT_FROM).mean())
    is_blurred = blur > MAX_BLUR_SHARE
    readings = {
        "blur": _reading(blur, is_blurred, "Turn the focus ring until this is least."),
        "smear": _reading(
            smear, smear > MAX_BLUR_SHARE and not is_blurred, "Shorten the exposure, and add light."
        ),
        "brightness": _reading(level, level > MOST_LEVEL, "Shorten the exposure, or dim the lamp.")
        if level > LEAST_LEVEL
        else Reading(level, "Add light, open the lens, or lengthen the exposure."),
        "glare": _reading(glare, glare > MAX_GLARE, "Diffuse the lamp, or use polarisers."),
    }
    if fruit_xyxy:
        side_px = float(np.median(boxes[:, 2:] - boxes[:, :2]))
        nearer = "Bring the camera nearer, or use a longer lens."
        readings["fruit_px"] = _reading(side_px, side_px < LEAST_FRUIT_PX, nearer)
    return readings


def gains_for_card(
    image_bgr: Picture, gains_rgb: tuple[float, float, float]
) -> tuple[float, float, float]:
    """The colour gains that make a card in the middle grey. The picture has `gains_rgb` now."""
    x0, y0, x1, y1 = map(int, _middle(image_bgr, 0.2))
    card = image_bgr[y0:y1, x0:x1, ::-1].reshape(-1, 3)
    levels = card.mean(axis=0)
    if not CARD_LEVELS[0] < levels.min() <= levels.max() < CARD_LEVELS[1]:
        raise InputError("The card is too dark or too bright. Set the exposure first.")
    gains = np.array(gains_rgb) / levels
    red, _, blue = (gains / gains[1]).round(3).tolist()
    is_even = (card.std(axis=0) / levels).max() < CARD_UNEVENNESS
    if not (is_even and 1 / MOST_GAIN < min(red, blue) <= max(red, blue) < MOST_GAIN):
        raise InputError("No grey card is seen. Lay it flat in the middle of the picture.")
    return red, 1, blue


def _reading(value: float, is_poor: bool, advice: str) -> Reading:
    return Reading(value, advice if is_poor else None)


def _middle(image_bgr: Picture, share: float) -> Box:
    height, width = image_bgr.shape[:2]
    half = share * min(height, width) / 2
    return width / 2 - half, height / 2 - half, width / 2 + half, height / 2 + half
