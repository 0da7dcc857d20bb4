"""The camera loop: one source, graded from its first frame to its last."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from edge.belt.gaps import SHORT_GAP_S
from edge.belt.scene import Scene
from edge.display.window import Window
from edge.language.arbiter import Arbiter
from edge.lots.active import ActiveLot
from edge.media.video import VideoFile
from edge.outputs.sorter import Sorter
from edge.runtime.runner import CALLERS
from edge.service.bookkeeping import Bookkeeper
from edge.service.deciding import DecidedFruit
from edge.service.dispatch import Dispatcher
from edge.service.screens import Screens
from edge.service.steps import Steps
from edge.status.station import Station
from edge.store.belt_memory import load_belt_memory
from edge.store.recorder import Recorder
from edge.system.health import Alarm
from edge.system.supervision import Supervisor
from edge.types import Doubt, Frame

log = logging.getLogger(__name__)

DROPS_RECORDED_EVERY = 30
# After standing for so many frames the belt is remembered, in case the power goes.
REMEMBERED_AFTER_FRAMES = 30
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


class CameraLoop:
    """`run` is the number of this run in the records."""

    def __init__(
        self,
        station: Station,
        run: int,
        recorder: Recorder,
        arbiter: Arbiter | None,
        sorter: Sorter | None,
        window: Window | None,
        video: VideoFile | None,
    ) -> None:
        self._station, self._sorter, source = station, sorter, station.source
        self._health, self._tally, self._live = station.health, station.tally, source.live
        self._helper = ThreadPoolExecutor(CALLERS, thread_name_prefix="views")
        memory = None if source.simulated else load_belt_memory(station.state, source.origin)
        self._steps = Steps(
            station.grader, station.config, self._now_s, self._helper, memory, live=source.live
        )
        self._dispatcher = Dispatcher(
            station, run, recorder, arbiter, sorter, self._steps.decider.with_verdict
        )
        self._screens = Screens(station, self._steps.views, self._dispatcher, window, video)
        self._books = Bookkeeper(station, recorder)
        self._scene: Scene | None = None
        self._standing_frames = self._blank_frames = 0
        self._started_s = self._seen_s = time.monotonic()

    def grade(self, feed: Iterable[Frame | None], supervisor: Supervisor) -> None:
        """The feed gives None while there is no picture."""
        try:
            with self._dispatcher, self._helper:
                self._follow(feed, supervisor)
        finally:
            self._close_books()

    def log_summary(self) -> None:
        tally = self._tally
        outlets = ", ".join(f"{name} {count}" for name, count in tally.by_outlet.most_common())
        log.info(
            "Graded %d %sfruit into lot %d (%s) from %d frames at %.0f frames/s; %d dropped.",
            tally.by_outlet.total(),
            "simulated " if self._station.source.simulated else "",
            self._station.lots.current.id,
            outlets or "none seen",
            tally.frames,
            tally.frames / (time.monotonic() - self._started_s),
            self._health.losses["frames"],
        )

    def _follow(self, feed: Iterable[Frame | None], supervisor: Supervisor) -> None:
        try:
            for frame in feed:
                self._dispatcher.check()
                lot = self._station.lots.current
                if frame:
                    self._step(frame, lot)
                else:
                    self._wait_for_picture()
                self._books.finish_lots(
                    lot.id, self._steps.views.lots_in_view | self._dispatcher.lots_waiting()
                )
                if self._scene:
                    self._screens.show(self._scene, is_stale=not frame)
                supervisor.progress(self._describe)
            supervisor.stopping()
        finally:
            self._health.note_end()
            # However the run ends, fruit that was seen gets its record.
            self._finish()

    def _step(self, frame: Frame, lot: ActiveLot) -> None:
        before, belt = self._scene, self._steps.belt
        if before and before.frame.image_bgr.shape != frame.image_bgr.shape:
            log.warning("The picture's size has changed to %dx%d.", *frame.image_bgr.shape[1::-1])
        # An unpaced recording's frames are read ahead, so their wait is none of the grader's.
        self._seen_s = (
            frame.captured_s if self._live or self._station.source.paced else time.monotonic()
        )
        scene = self._scene = belt.follow(frame, after_break=self._blank_frames > 0)
        if self._sorter:
            self._sorter.belt_moved(scene.position)
            counted, from_travel = ([], 0) if before else belt.resumed
            for place, outlet in counted:
                self._sorter.resend(place, outlet, from_travel)
        self._dispatch(self._steps.decide(scene, lot))
        self._keep_books(scene)
        self._raise_alarms(scene, lot)
        self._blank_frames = 0

    def _wait_for_picture(self) -> None:
        """On a live belt, fruit that is still undecided cannot wait long."""
        self._blank_frames += 1
        if self._live and time.monotonic() - self._seen_s > SHORT_GAP_S:
            self._finish()

    def _finish(self) -> None:
        doubts: list[Doubt] = ["camera_fault"] if self._blank_frames else []
        if self._steps.views.lots_in_view or not self._blank_frames:
            self._dispatch(
                self._steps.finish(self._station.lots.current, *doubts), time.monotonic()
            )

    def _dispatch(self, fruit: Iterable[DecidedFruit], seen_s: float | None = None) -> None:
        time_s = (self._scene.frame.time_s if self._scene else 0) - self._started_s * self._live
        for decided in fruit:
            if "no_colour" in decided.decision.doubts:
                self._health.set("colour", NO_COLOUR, 5 * ALARM_HOLD_S)
            self._dispatcher.dispatch(
                decided, time_s, seen_s or self._seen_s, decided.deadline_s - self._now_s()
            )

    def _keep_books(self, scene: Scene) -> None:
        self._tally.note_frame(scene.frame, searched=scene.searched)
        self._health.note_frame()
        if scene.blind_s:
            self._books.record_blind_time(scene.blind_s)
        if self._tally.frames % DROPS_RECORDED_EVERY == 0:
            self._books.record_drops()
        self._standing_frames = self._standing_frames + 1 if self._steps.belt.is_standing else 0
        if self._live and self._standing_frames == REMEMBERED_AFTER_FRAMES:
            self._books.remember_belt(self._steps.belt.memory(self._dispatcher.outlets()))

    def _close_books(self) -> None:
        self._books.record_drops()
        self._books.finish_lots(self._station.lots.current.id, set())
        if not self._scene:
            return
        self._books.remember_belt(self._steps.belt.memory(self._dispatcher.outlets()))
        blank_s = self._blank_frames / self._station.source.fps
        blank_s = time.monotonic() - self._seen_s if self._live and blank_s else blank_s
        if blank_s > SHORT_GAP_S:
            self._books.record_blind_time(blank_s)

    def _raise_alarms(self, scene: Scene, lot: ActiveLot) -> None:
        if motion := scene.motion_alarm:
            self._health.set("motion", Alarm("belt", motion, MOTION_REMEDY, True), ALARM_HOLD_S)
        unsized = lot.scale and lot.scale.frame_wh != scene.frame.image_bgr.shape[1::-1]
        self._health.set("size", OTHER_SIZE if unsized else None)
        self._health.set(
            "variety", Alarm("lot", UNBOUND, lot.variety_fault) if lot.variety_fault else None
        )

    def _now_s(self) -> float:
        return self._scene.frame.time_s if self._scene and not self._live else time.monotonic()

    def _describe(self) -> str:
        station, alarms = self._station, self._health.alarms()
        return (
            f"Grading {station.source.name} with {station.grader.backend}: "
            f"{self._tally.by_outlet.total()} fruit, {self._tally.rates()[0]:.0f} frames/s, "
            f"{self._health.losses['frames']} dropped"
        ) + (f". ALARM: {alarms[0]}" if alarms else "")
