"""The camera loop: one source, graded from its first frame to its last."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from edge.health import Alarm
from edge.line import Line, Passed
from edge.overlay import Status
from edge.runtime.runner import CALLERS
from edge.settling import Settler
from edge.station import Station
from edge.supervision import Supervisor
from edge.types import Doubt, Frame
from edge.video import VideoFile
from edge.window import Window

log = logging.getLogger(__name__)

DROPS_RECORDED_EVERY = 30
ALARM_HOLD_S = 2
MOTION_REMEDY = "Fruit goes to recheck. Slow the belt, or see edge-grade bench for this machine."
UNBOUND = "Fruit is not being held to this lot's variety. Open another lot."
NO_COLOUR = Alarm(
    "camera",
    "The picture has no colour, so fruit goes to recheck.",
    "Use a colour camera, and switch its night mode off.",
)
OTHER_SIZE = Alarm(
    "camera",
    "Size was calibrated on pictures of another size, so none is measured.",
    "Calibrate size again.",
)


class Run:
    def __init__(
        self, station: Station, settler: Settler, window: Window | None, video: VideoFile | None
    ) -> None:
        self._station, self._settler, self._window, self._video = station, settler, window, video
        self._health, self._tally, self._live = station.health, station.tally, station.source.live
        self._helper = ThreadPoolExecutor(CALLERS, thread_name_prefix="views")
        self._line = Line(station.grader, self._now_s, self._helper)
        self._frame: Frame | None = None
        self._broken_off = False
        self._started_s = self._seen_s = time.monotonic()

    def grade(self, feed: Iterable[Frame | None], supervisor: Supervisor) -> None:
        with self._helper:
            try:
                for frame in feed:
                    self._settler.check()
                    if frame:
                        self._step(frame)
                    else:
                        self._break_off("camera_fault")
                    self._show()
                    supervisor.progress(self._describe)
                supervisor.stopping()
            finally:
                self._health.note_end()
                # However the run ends, fruit that was seen gets its record.
                self._break_off()

    def log_summary(self) -> None:
        tally = self._tally
        outlets = ", ".join(f"{name} {count}" for name, count in tally.by_outlet.most_common())
        log.info(
            "Graded %d %sfruit into lot %d (%s) from %d frames at %.0f frames/s; %d dropped.",
            tally.by_outlet.total(),
            "simulated " if self._station.source.simulated else "",
            self._station.orders.current.lot,
            outlets or "none seen",
            tally.frames,
            tally.frames / (time.monotonic() - self._started_s),
            self._health.losses["frames"],
        )

    def _step(self, frame: Frame) -> None:
        if self._frame and self._frame.image_bgr.shape != frame.image_bgr.shape:
            log.warning("The picture's size has changed to %dx%d.", *frame.image_bgr.shape[1::-1])
            self._break_off("camera_fault")
        sorter, orders = self._settler.sorter, self._station.orders.current
        if self._broken_off and not self._line.resumes_with(frame):
            self._line = Line(self._station.grader, self._now_s, self._helper)
            if sorter:
                sorter.forget_belt()
        self._frame, self._broken_off, searches = frame, False, self._line.searches
        # An unpaced recording's frames are read ahead, so their wait is none of the grader's.
        self._seen_s = (
            frame.captured_s if self._live or self._station.source.paced else time.monotonic()
        )
        self._settle(self._line.step(frame, orders, sorter.belt_moved if sorter else None))
        self._tally.note_frame(frame, searched=self._line.searches > searches)
        self._health.note_frame()
        if motion := self._line.alarm:
            self._health.set("motion", Alarm("belt", motion, MOTION_REMEDY, True), ALARM_HOLD_S)
        unsized = orders.scale and orders.scale.frame_wh != frame.image_bgr.shape[1::-1]
        self._health.set("size", OTHER_SIZE if unsized else None)
        unbound = orders.variety_fault and Alarm("lot", UNBOUND, orders.variety_fault)
        self._health.set("variety", unbound or None)
        if self._tally.frames % DROPS_RECORDED_EVERY == 0:
            self._settler.record_drops()

    def _break_off(self, *doubts: Doubt) -> None:
        if not self._broken_off:
            self._broken_off, self._seen_s = True, time.monotonic()
            self._settle(self._line.finish(*doubts))

    def _now_s(self) -> float:
        return self._frame.time_s if self._frame and not self._live else time.monotonic()

    def _settle(self, fruit: Iterable[Passed]) -> None:
        for passed in fruit:
            time_s = (self._frame.time_s if self._frame else 0) - self._started_s * self._live
            if "no_colour" in passed.decision.doubts:
                self._health.set("colour", NO_COLOUR, 5 * ALARM_HOLD_S)
            self._settler.settle(passed, time_s, self._seen_s, passed.deadline_s - self._now_s())

    def _describe(self) -> str:
        station, alarms = self._station, self._health.alarms()
        return (
            f"Grading {station.source.name} with {station.grader.backend}: "
            f"{self._tally.by_outlet.total()} fruit, {self._tally.rates()[0]:.0f} frames/s, "
            f"{self._health.losses['frames']} dropped"
        ) + (f". ALARM: {alarms[0]}" if alarms else "")

    def _show(self) -> None:
        if not (frame := self._frame):
            return
        if not self._broken_off:
            self._station.live_view.offer(frame, self._line.shown)
        window = self._window if self._window and self._window.wants_picture() else None
        if not window and not self._video:
            return
        status = Status(
            *self._tally.rates(),
            self._tally.by_outlet,
            self._health.losses["frames"],
            self._station.orders.current.lot,
            self._station.source.simulated,
            next(map(str, self._health.alarms()), None),
        )
        # An old picture must not pass for the belt as it is.
        seen = (
            (frame.image_bgr // 4, [])
            if self._broken_off
            else (frame.image_bgr, self._line.shown())
        )
        picture = self._station.overlay.on_frame(*seen, status)
        if window:
            window.show(picture)
        if self._video:
            self._video.write(picture)
