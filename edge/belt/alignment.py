"""Finds where each further camera stands, from the pattern of the fruit that has passed."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge.errors import InputError
from edge.settings.cameras import MountedCamera
from edge.types import Floats, Place

KEPT_FRUIT, MIN_FRUIT = 48, 8
# In fruit diameters.
SAME_PLACE = 0.25
SAME_SIZE = 0.08
# Of the best fit: what the best other one may reach, and what a mirror has to gain.
MAX_RIVAL, MIRROR_GAIN = 0.75, 1.15


@dataclass(frozen=True)
class Alignment:
    offset: float
    shift: float
    mirrored: bool
    # How many fruit both cameras saw.
    fruit: int


def as_settings(alignments: Mapping[int, Alignment]) -> dict[str, float | bool]:
    return {
        f"cameras.{number + 1}.{name}": getattr(alignment, name)
        for number, alignment in alignments.items()
        for name in ("offset", "shift", "mirrored")
    }


class Passings:
    """The latest fruit that each camera has seen. One thread adds, and any may ask."""

    def __init__(self, cameras: Sequence[MountedCamera]) -> None:
        self._cameras = cameras
        self._places = [deque[Place](maxlen=KEPT_FRUIT) for _ in cameras]

    def add(self, number: int, place: Place) -> None:
        self._places[number].append(place)

    def alignments(self) -> dict[int, Alignment]:
        """By the camera's number from 0, for all but the first."""
        return {number: self._alignment_of(number) for number in range(1, len(self._cameras))}

    def _alignment_of(self, number: int) -> Alignment:
        first, own = (list(self._places[index].copy()) for index in (0, number))
        epoch, mount = max((p.epoch for p in first), default=0), self._cameras[number]
        known, seen = (
            np.reshape(
                [(p.travel, p.across, p.diameter) for p in some if p.epoch == epoch], (-1, 3)
            )
            for some in (first, own)
        )
        if min(len(known), len(seen)) < MIN_FRUIT:
            raise InputError(
                f"Too few fruit have passed camera {number + 1} and the first. Run a dozen more."
            )
        # As the camera saw them, without the place that it has now.
        seen = np.add(seen, (mount.offset, -mount.shift, 0)) * (1, -1 if mount.mirrored else 1, 1)
        plain, mirrored = (_fits(known, seen * (1, sign, 1)) for sign in (1, -1))
        is_mirrored = mirrored[1].max() > MIRROR_GAIN * plain[1].max()
        apart, fits, closeness = mirrored if is_mirrored else plain
        best, diameter = fits.argmax(), np.median(known[:, 2])
        rivals = fits[np.abs(apart[:, 0] - apart[best, 0]) > diameter]
        paired = closeness[best] > 0.2
        if paired.sum() < MIN_FRUIT - 2 or rivals.max(initial=0) > MAX_RIVAL * fits[best]:
            raise InputError(
                f"The fruit does not show where camera {number + 1} stands. Run a dozen more, "
                "with uneven gaps between them."
            )
        offset, shift = np.median(apart[paired], axis=0).round(3).tolist()
        return Alignment(offset, -shift, bool(is_mirrored), int(paired.sum()))


def _fits(known: Floats, seen: Floats) -> tuple[Floats, Floats, Floats]:
    """Each pair of fruit proposes a place. Gives those, their fits, and how near they all lie."""
    apart = (seen[:, None, :2] - known[:, :2]).reshape(-1, 2)
    sizes = np.log(seen[:, None, 2] / known[:, 2]).ravel()
    along, across = (apart / (SAME_PLACE * np.median(known[:, 2]))).astype(np.float32).T
    squared = np.square(along[:, None] - along) + np.square(across[:, None] - across)
    closeness = np.exp(-np.minimum(squared, 20))
    # Only their sizes tell one full row of cups from the next.
    return apart, closeness @ (0.2 + np.exp(-np.square(sizes / SAME_SIZE))), closeness
