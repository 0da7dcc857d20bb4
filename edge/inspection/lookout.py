"""Notices coloured things that ride on the belt and that the detector does not find."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

import numpy as np

from edge.inspection.blobs import blobs_in, coloured_parts
from edge.inspection.clarity import fault_in_view
from edge.inspection.views import cut_view
from edge.media.boxes import areas, overlaps
from edge.types import Box, Floats, Frame, PictureFault

SIDE_PX, CROP_PX = 128, 160
EVERY_S, OVER_S, MIN_LOOKS = 0.15, 2, 5
# A larger thing is an arm.
MAX_SIDE_SHARE = 0.22
# What has been in one place in so many of the latest looks is part of the machine.
STANDING_SHARE, LEARNING = 0.5, 0.12


class Lookout:
    """A bad lens may hide every fruit from the detector, and the belt would pass for empty."""

    def __init__(self) -> None:
        self._standing: Floats | None = None
        self._looks: deque[tuple[float, list[PictureFault | None]]] = deque()

    @property
    def sees_things(self) -> bool:
        """Whether most of the latest looks have shown a thing that is not being followed."""
        return sum(bool(things) for _, things in self._looks) >= max(
            MIN_LOOKS, len(self._looks) / 2
        )

    @property
    def fault(self) -> PictureFault | None:
        """What is wrong with the picture of most of those things."""
        things = [fault for _, some in self._looks for fault in some] if self.sees_things else []
        faults = [fault for fault in things if fault]
        return max(faults, key=faults.count) if 2 * len(faults) > len(things) else None

    def look(self, frame: Frame, followed: Sequence[Box]) -> None:
        if self._looks and 0 <= frame.time_s - self._looks[-1][0] < EVERY_S:
            return
        boxes = self._moving_things(frame)
        known = overlaps(boxes, np.reshape(followed, (-1, 4))).sum(axis=1) > areas(boxes) / 4
        crops = (cut_view(frame.image_bgr, box, 0, CROP_PX).crop_bgr for box in boxes[~known][:3])
        self._looks.append((frame.time_s, list(map(fault_in_view, crops))))
        while frame.time_s - self._looks[0][0] > OVER_S:
            self._looks.popleft()

    def _moving_things(self, frame: Frame) -> Floats:
        coloured, step = coloured_parts(frame.image_bgr, SIDE_PX)
        if self._standing is None or self._standing.shape != coloured.shape:
            self._standing = coloured.astype(np.float32)
        moving = coloured & (self._standing < STANDING_SHARE)
        self._standing += LEARNING * (coloured - self._standing)
        things = blobs_in(moving, step)
        return np.asarray(
            things[areas(things) < (MAX_SIDE_SHARE * max(frame.image_bgr.shape)) ** 2]
        )
