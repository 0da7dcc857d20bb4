"""What cameras and recordings have in common."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import cv2

from edge.settings.cameras import CameraConfig
from edge.types import Frame, Origin, Picture

# How much sooner than the promptest so far a frame may come, and how much slower than it says
# a sensor may run.
EARLY_BEATS, SLOWER_CLOCK = 0.15, 0.005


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
    # A gap in its frames' index is a frame that was lost, and not a guess from their times.
    counts_exposures: bool = False
    # A simulated belt's travel at this moment, in lengths of the picture.
    simulated_travel: Callable[[], float] | None = None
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
    for picture in _pictures(capture):
        before_s, stamp_s = stamp_s, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        step_s = stamp_s - before_s if before_s is not None and stamp_s > before_s else 1 / fps
        time_s, index = time_s + step_s, index + max(1, round(step_s * fps))
        yield Frame(picture, time_s, index)


def evenly_timed_frames(
    capture: cv2.VideoCapture, fps: float, clock: Callable[[], float] = time.monotonic
) -> Iterator[Frame]:
    """For a camera that stamps nothing: its arrivals, drawn towards the sensor's even beat.

    A frame that is late by less than a beat is taken to be late, and not to be a later one.
    """
    time_s, index = None, 0
    for picture in _pictures(capture):
        arrived_s = clock()
        if time_s is None:
            time_s = arrived_s
        else:
            beats = max(1, int((arrived_s - time_s) * fps + EARLY_BEATS))
            time_s, index = min(time_s + beats / fps * (1 + SLOWER_CLOCK), arrived_s), index + beats
        yield Frame(picture, time_s, index, arrived_s)


def _pictures(capture: cv2.VideoCapture) -> Iterator[Picture]:
    try:
        while (result := capture.read())[0]:
            picture = result[1]
            yield cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR) if picture.ndim == 2 else picture
    finally:
        capture.release()
