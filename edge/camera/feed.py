"""Keeps a source's pictures coming, and says so when it cannot look."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from edge.camera.capture import POLL_S, Capture
from edge.camera.source import Source
from edge.errors import CameraError
from edge.media.likeness import look_alike, thumbnail
from edge.settings.cameras import CameraConfig
from edge.system.health import Alarm, Health
from edge.types import Frame, Picture

log = logging.getLogger(__name__)

SILENT_AFTER_S, SILENT_AFTER_FRAMES = 1, 3
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 4
# Past this many reads that never returned, only a new process will free the camera.
MAX_STUCK_READERS = 8
SAMPLES_A_SIDE = 48
# A matte black belt under a lamp is nearly as dark as no light at all.
BLACK_BELOW, UNLIT_BELOW, FLAT_WITHIN = 16, 5.5, 1
# So many pictures in a row that had to be asked for, and each unlike the last.
UNTRIGGERED_CHANGES = 8
RESUMES = "Grading goes on by itself once the picture is back."


def _blind(fault: str, remedy: str = RESUMES) -> Alarm:
    return Alarm("camera", fault, remedy, stops=True)


BLACK = _blind("The picture is black.", "Check the lamp, and that nothing covers the lens.")
BLANK = _blind("The picture is blank.", "Check the camera's cable and its exposure.")
UNTRIGGERED = _blind("The belt runs, but no trigger comes.", "Check the trigger and its wire.")
FROZEN = _blind("The picture is frozen.", "Switch the camera off and on.")


class PictureWatch:
    """A real belt has noise and some light, even when it is empty and stands still."""

    def __init__(self, frozen_s: float) -> None:
        self._frozen_s, self._changed_s = frozen_s, 0.0
        self._last: Picture | None = None
        self._untriggered: Picture | None = None
        self._untriggered_changes = 0

    def fault_in(self, frame: Frame) -> Alarm | None:
        step = max(frame.image_bgr.shape) // SAMPLES_A_SIDE + 1
        sample = frame.image_bgr[::step, ::step].copy()
        if self._last is None or not np.array_equal(sample, self._last):
            self._last, self._changed_s = sample, frame.time_s
        # A camera may write its name or the time into a black picture.
        if (
            np.count_nonzero(sample >= BLACK_BELOW) < sample.size / 200
            and sample.mean() < UNLIT_BELOW
        ):
            return BLACK
        if cv2.meanStdDev(sample)[1].max() < FLAT_WITHIN / 2:
            return BLANK
        if self._moves_untriggered(frame):
            return UNTRIGGERED
        return FROZEN if frame.time_s - self._changed_s > self._frozen_s else None

    def _moves_untriggered(self, frame: Frame) -> bool:
        before, now = self._untriggered, thumbnail(frame.image_bgr) if frame.untriggered else None
        has_changed = before is not None and now is not None and not look_alike(before, now)
        self._untriggered, self._untriggered_changes = (
            now,
            (self._untriggered_changes + 1) * has_changed,
        )
        return self._untriggered_changes >= UNTRIGGERED_CHANGES


class Feed:
    """`number` counts from 0, and is given on a line of several cameras."""

    def __init__(
        self,
        source: Source,
        camera: CameraConfig,
        health: Health,
        stop: threading.Event,
        number: int | None = None,
    ) -> None:
        self._number = number
        self._source, self._camera, self._health, self._stop = source, camera, health, stop
        self._watch = PictureWatch(camera.frozen_s)
        self._fault: Alarm | None = None

    def frames(self) -> Generator[Frame | None, None, None]:
        """A live source never ends. While it cannot look, None comes several times a second."""
        with closing(self._live() if self._source.live else self._recorded()) as frames:
            for frame in frames:
                yield replace(frame, camera=self._number) if frame and self._number else frame

    def _recorded(self) -> Generator[Frame | None, None, None]:
        """A video may hold a flat or a still picture by right. Only a black one is a gap."""
        with Capture(self._source, self._camera.timeout_s, self._stop) as capture:
            for frame in capture:
                self._report(BLACK if self._watch.fault_in(frame) is BLACK else None)
                yield None if self._fault else frame

    def _live(self) -> Generator[Frame | None, None, None]:
        source, pause_s, readers = self._source, FIRST_PAUSE_S, list[Capture]()
        while source.reopen and not self._stop.is_set():
            readers = [reader for reader in readers if reader.is_reading]
            if len(readers) >= MAX_STUCK_READERS:
                raise CameraError(f"Reading from {source.name} hangs. Check the camera's driver.")
            capture = Capture(
                source, self._camera.timeout_s, self._stop, partial(self._health.lose, "frames")
            )
            readers.append(capture)
            try:
                with capture:
                    for frame in self._looked_at(capture):
                        pause_s = FIRST_PAUSE_S if frame else pause_s
                        yield frame
            except CameraError as error:
                self._report(FROZEN if self._fault is FROZEN else _blind(str(error)))
            until_s = time.monotonic() + pause_s
            while time.monotonic() < until_s and not self._stop.wait(POLL_S):
                yield None
            source = replace(source, frames=source.reopen())
            pause_s = min(2 * pause_s, LONGEST_PAUSE_S)

    def _looked_at(self, capture: Capture) -> Iterator[Frame | None]:
        heard_s = sound_s = time.monotonic()
        silent_s = max(SILENT_AFTER_S, SILENT_AFTER_FRAMES / self._source.fps)
        for frame in capture.polled():
            now_s = time.monotonic()
            if frame:
                heard_s = now_s
                self._report(self._watch.fault_in(frame))
            elif now_s - heard_s > silent_s and not self._fault:
                self._report(_blind(f"No picture from {self._source.name}. Check its cable."))
            sound_s = sound_s if self._fault else now_s
            if frame and self._fault is FROZEN and now_s - sound_s > self._camera.timeout_s:
                raise CameraError(FROZEN.fault)
            if self._fault or frame:
                yield None if self._fault else frame

    def _report(self, fault: Alarm | None) -> None:
        if fault != self._fault:
            self._fault = fault
            if fault and self._number is not None:
                fault = replace(
                    fault, fault=f"Camera {self._number + 1} has a fault. {fault.fault}"
                )
            self._health.set(f"camera {self._number}", fault)
