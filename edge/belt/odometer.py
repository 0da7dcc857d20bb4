"""Reads the belt's travel from the picture itself, at a fortieth of the detector's cost.

It tells when a frame needs no search, and where fruit is once it has left the picture. It is
believed only while it agrees with the motion of the detected fruit.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from edge.media.likeness import look_alike
from edge.types import Floats, Picture

SAMPLES, STRIPS = 640, 48
# Lengths are in fruit diameters.
REACH = 0.2
AGREEMENT = 0.15
STANDING = 0.02
# More than a belt changes its step by from one frame to the next.
MAX_CHANGE = 0.08
AGREEMENTS_TO_TRUST = 2
LEARNING = 0.3
MIN_LIKENESS = 0.5
LANE_MEMORY_SEARCHES = 200
# Passes neither uneven light, which stands still, nor the sensor's noise.
SOFT_EDGE = cv2.getGaussianKernel(13, 2.5) * np.arange(-6, 7)[:, None]


def strips_of(image_bgr: Picture, axis: int) -> Picture:
    """Lines of the picture along the belt. Shaped: along, across, colour."""
    if axis:
        return cv2.resize(image_bgr, (STRIPS, SAMPLES))
    return cv2.transpose(cv2.resize(image_bgr, (SAMPLES, STRIPS)))


def _shift(before: Floats, after: Floats, expected: float, reach: float) -> float | None:
    """How far the edges have moved, in samples, to a fraction of one."""
    least, most = math.floor(expected - reach), math.ceil(expected + reach)
    start, end = max(0, -least), SAMPLES - max(0, most)
    if end - start < SAMPLES / 4:
        return None
    known = before[start:end]
    moved = [after[start + shift : end + shift] for shift in range(least, most + 1)]
    # Squared differences, less the part that only shows what has come into the window.
    gained = np.concatenate([[0], np.cumsum(np.einsum("ij,ij->i", after, after), dtype=float)])
    energies = gained[end + least : end + most + 1] - gained[start + least : start + most + 1]
    energies += cv2.norm(known, cv2.NORM_L2SQR) + 1
    likeness = 1 - np.array([cv2.norm(known, one, cv2.NORM_L2SQR) + 1 for one in moved]) / energies
    best = int(likeness.argmax())
    if likeness[best] < MIN_LIKENESS or best in (0, len(moved) - 1):
        return None
    left, middle, right = likeness[best - 1 : best + 2].tolist()
    return float(least + best + (right - left) / (2 * (2 * middle - left - right) + 1e-9))


class Odometer:
    """Steps are in pixels along one of the picture's axes."""

    def __init__(self) -> None:
        self._axis, self._diameter_px, self._step_px = 0, 0.0, 0.0
        self._agreements = 0
        # For each strip, the searches for which it still counts as part of a lane.
        self._lanes = np.zeros(STRIPS, int)
        self._strips: Picture | None = None
        self._edges: Floats | None = None
        # Standing, and nothing at all has changed.
        self.still = False
        # The skin of a rolling fruit runs ahead, and draws the reading along. This undoes that.
        self.roll_correction = 1.0

    @property
    def trusted(self) -> bool:
        return self._agreements >= AGREEMENTS_TO_TRUST

    def read(self, image_bgr: Picture, frames: int) -> float | None:
        """The travel since the last picture, so many frames ago, if the two show it."""
        if not self._lanes.any():
            return None
        strips, before = strips_of(image_bgr, self._axis), self._edges
        self._edges = cv2.filter2D(strips, cv2.CV_32F, SOFT_EDGE)
        earlier, self._strips, self.still = self._strips, strips, False
        if before is None or earlier is None:
            return None
        per_sample_px = image_bgr.shape[1 - self._axis] / SAMPLES
        lanes, expected_px = np.flatnonzero(self._lanes), self._step_px * frames
        before, after = (
            edges.take(lanes, 1).reshape(SAMPLES, -1) for edges in (before, self._edges)
        )
        reach = max(2, REACH * self._diameter_px / per_sample_px)
        if (shift := _shift(before, after, expected_px / per_sample_px, reach)) is None:
            return None
        travel_px: float = shift * per_sample_px
        if abs(travel_px) < STANDING * self._diameter_px:
            # Glare on a plain belt, once the last fruit has gone, looks like a stop in no time.
            if abs(self._step_px) > (STANDING + MAX_CHANGE) * self._diameter_px:
                return None
            self.still = look_alike(earlier, strips)
        self._step_px = travel_px / frames
        return travel_px

    def learn_lanes(self, axis: int, across: Floats, widths: Floats, diameter_px: float) -> None:
        """Takes the places and widths of whole fruit, as shares of the picture across the belt."""
        if axis != self._axis:
            self._axis, self._agreements, self._edges = axis, 0, None
            self._lanes[:] = 0
        middles = (np.arange(STRIPS)[:, None] + 0.5) / STRIPS
        covered = (np.abs(middles - across) < np.maximum(0.4 * widths, 0.5 / STRIPS)).any(axis=1)
        self._lanes = np.where(covered, LANE_MEMORY_SEARCHES, np.maximum(self._lanes - 1, 0))
        self._diameter_px = diameter_px

    def compare(self, read_px: float | None, fruit_moved_px: float, frames: int) -> bool:
        """Whether the reading is what the fruit did. Agreeing on a standstill proves nothing."""
        if read_px is not None and abs(read_px - fruit_moved_px) < AGREEMENT * self._diameter_px:
            moving = abs(read_px) > max(
                STANDING * frames * self._diameter_px, abs(fruit_moved_px) / 2
            )
            self._agreements += moving
            self.roll_correction += (
                LEARNING
                * (fruit_moved_px - read_px)
                * read_px
                / (read_px**2 + self._diameter_px**2)
            )
            return True
        self._agreements, self._step_px = 0, fruit_moved_px / frames
        return False
