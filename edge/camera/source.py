"""What cameras and recordings have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import cv2

from edge.settings.config import CameraConfig
from edge.types import Frame, Origin


@dataclass(frozen=True)
class Source:
    name: str  # safe to show and to store
    frames: Iterator[Frame]
    fps: float
    # Only a live source has it. That does not wait for its reader, and keeps the monotonic time.
    reopen: Callable[[], Iterator[Frame]] | None = None
    simulated: bool = False
    # A recording that is played in real time.
    paced: bool = False
    # What could not be read, of a source that went on regardless.
    faults: list[str] = field(default_factory=list)

    @property
    def live(self) -> bool:
        return self.reopen is not None

    @property
    def origin(self) -> Origin:
        return "simulator" if self.simulated else "camera" if self.live else "recording"


def stated_fps(capture: cv2.VideoCapture, camera: CameraConfig) -> float:
    stated = capture.get(cv2.CAP_PROP_FPS)
    return stated if 0 < stated <= 1000 else camera.fps


def stamped_frames(capture: cv2.VideoCapture, fps: float) -> Iterator[Frame]:
    """On the stream's own clock, whose gaps show the exposures that never arrived."""
    time_s, index, stamp_s = -1 / fps, -1, None
    try:
        while (result := capture.read())[0]:
            before_s, stamp_s = stamp_s, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            step_s = stamp_s - before_s if before_s is not None and stamp_s > before_s else 1 / fps
            time_s, index = time_s + step_s, index + max(1, round(step_s * fps))
            picture = result[1]
            picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR) if picture.ndim == 2 else picture
            yield Frame(picture, time_s, index)
    finally:
        capture.release()
