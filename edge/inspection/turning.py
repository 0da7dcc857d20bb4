"""Measures how far a fruit rolls, by how its skin moves within its outline."""

from __future__ import annotations

import math

import cv2
import numpy as np

from edge.media.pictures import resized
from edge.settings.cameras import MountedCamera
from edge.types import Box, Facing, Floats, Picture

SIDE_PX = 96
STEP_DEG, LONGITUDES_DEG, LATITUDES_DEG = 1.5, 60, 36
# The middle of one look is sought in the next, so far along the belt and across it.
MAX_TURN_DEG, MAX_WOBBLE_DEG = 36, 4.5
MIN_LIKENESS = 0.35
# Of an even share of a whole turn. A frame seldom falls on the very angle.
NEW_SIDE = 0.93

_LONGITUDES, _LATITUDES = np.meshgrid(
    *(
        np.radians(np.arange(-most, most + 0.1, STEP_DEG))
        for most in (LONGITUDES_DEG, LATITUDES_DEG)
    )
)
_ALONG, _ACROSS = (
    ((1 + share) * (SIDE_PX - 1) / 2).astype(np.float32)
    for share in (np.sin(_LONGITUDES) * np.cos(_LATITUDES), np.sin(_LATITUDES))
)


class Turning:
    """One fruit under one camera. A skin that shows no pattern is taken not to have turned."""

    def __init__(self) -> None:
        # Of the skin that faces the lens, along the picture's axis.
        self.turned_deg = 0.0
        self._viewed_at_deg: list[float] = []
        self._last: Floats | None = None

    def follow(self, image_bgr: Picture, box_xyxy: Box, axis: int) -> None:
        """Takes each frame that shows the fruit whole."""
        x0, y0, x1, y1 = map(round, box_xyxy)
        if min(x0, y0, image_bgr.shape[1] - x1, image_bgr.shape[0] - y1) < 0:
            return
        before, self._last = self._last, _unrolled(image_bgr[y0:y1, x0:x1], axis)
        if before is not None:
            self.turned_deg += _turn_deg(before, self._last)

    def shows_new_side(self, views: int) -> bool:
        apart_deg = (abs(math.remainder(self.turned_deg - at, 360)) for at in self._viewed_at_deg)
        return min(apart_deg, default=0) >= NEW_SIDE * 360 / max(views, 2)

    def note_view(self) -> None:
        self._viewed_at_deg.append(self.turned_deg)


def facing_of(
    camera: MountedCamera, axis: int, forward_sign: float, turning: Turning | None
) -> Facing:
    """The fruit's own directions are the belt's way, across it, and up, as it first lay."""
    to_belt = np.eye(3)[[axis, 1 - axis, 2]]
    unrolled = cv2.Rodrigues(np.radians([0.0, -turning.turned_deg if turning else 0, 0]))[0]
    as_first_camera = np.diag([forward_sign or 1, -1 if camera.mirrored else 1, 1])
    tilted = cv2.Rodrigues(np.radians([-float(camera.angle_deg), 0, 0]))[0]
    return Facing(tilted @ as_first_camera @ unrolled @ to_belt, rolled=turning is not None)


def _unrolled(fruit_bgr: Picture, axis: int) -> Floats:
    """The skin's fine pattern by longitude and latitude, without shade and glare, which stay."""
    grey = cv2.cvtColor(resized(fruit_bgr, SIDE_PX, SIDE_PX), cv2.COLOR_BGR2GRAY).astype(np.float32)
    skin = cv2.remap(grey.T if axis else grey, _ALONG, _ACROSS, cv2.INTER_LINEAR)
    fine = cv2.GaussianBlur(skin, (3, 3), 0) - cv2.GaussianBlur(skin, (9, 9), 0)
    return np.asarray(fine / (cv2.blur(np.abs(fine), (9, 9)) + 0.3))


def _turn_deg(before: Floats, after: Floats) -> float:
    along, across = (round(most / STEP_DEG) for most in (MAX_TURN_DEG, MAX_WOBBLE_DEG))
    likeness = cv2.matchTemplate(after, before[across:-across, along:-along], cv2.TM_CCOEFF_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(likeness)
    if best < MIN_LIKENESS or x in (0, 2 * along):
        return 0
    left, middle, right = likeness[y, x - 1 : x + 2].tolist()
    return float(x - along + (right - left) / (2 * (2 * middle - left - right) + 1e-9)) * STEP_DEG
