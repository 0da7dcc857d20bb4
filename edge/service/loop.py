"""The camera loop: a line's sources, graded from their first frames to their last."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from edge.belt.encoder import Encoder
from edge.belt.gaps import SHORT_GAP_S
from edge.belt.scene import Scene
from edge.camera.merging import Look
from edge.display.window import Window
from edge.language.arbiter import Arbiter
from edge.lots.active import ActiveLot
from edge.media.video import VideoFile
from edge.outputs.sorter import Sorter
from edge.runtime.runner import CALLERS
from edge.service.alarms import BeltAlarms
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
from edge.types import Doubt, Frame, Place

log = logging.getLogger(__name__)

DROPS_RECORDED_EVERY = 30
# After standing for so many frames the belt is remembered, in case the power goes.
REMEMBERED_AFTER_FRAMES = 30
# After a stop is asked for, the pins go on for at most so long, for fruit that is on its way.
DRAIN_S = 10
STOPPING = Alarm("sorter", "The grader is stopping.", "New fruit is not graded.", stops=True)


class CameraLoop:
    """`run` is the number of this run in the records."""

    def __init__(
        self,
        station: Station,
        run: int,
        recorder: Recorder,
        arbiter: Arbiter | None,
        encoder: Encoder | None,
        window: Window | None,
        video: VideoFile | None,
    ) -> None:
        self._station, self._sorter, source = station, station.sorter, station.source
        self._health, self._tally, self._live = station.health, station.tally, source.live
        self._helper, cameras = ThreadPoolExecutor(CALLERS, "views"), range(len(station.sources))
        memories = [
            None if source.simulated else load_belt_memory(station.state, source.origin, camera)
            for camera in cameras
        ]
        self._steps = Steps(
            station.grader,
            station.config,
            self._now_s,
            self._helper,
            memories,
            encoder,
            live=source.live,
        )
        station.passings = self._steps.passings
        if encoder:
            encoder.listener = self._tell_count
        self._dispatcher = Dispatcher(
            station, run, recorder, arbiter, self._sorter, self._steps.decider.with_verdict
        )
        self._screens = Screens(station, self._steps, self._dispatcher, window, video)
        self._books, self._alarms = Bookkeeper(station, recorder), BeltAlarms(station.health)
        # The latest, of any camera.
        self._scene: Scene | None = None
        self._empty_since_s: float | None = None
        self._standing_frames, self._blank_frames = 0, [0 for _ in cameras]
        self._started_s = self._seen_s = time.monotonic()

    def grade(self, feed: Iterator[Look], supervisor: Supervisor, stop: threading.Event) -> None:
        """Until `stop`, or new settings. For pins, the feed has to outlast that."""
        try:
            with self._dispatcher, self._helper:
                self._follow(feed, supervisor, stop)
                self._drain(feed)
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

    def _follow(self, feed: Iterator[Look], supervisor: Supervisor, stop: threading.Event) -> None:
        try:
            for camera, frame in feed:
                self._dispatcher.check()
                lot = self._station.lots.current
                if frame:
                    self._step(frame, lot)
                else:
                    self._wait_for_picture(camera)
                self._books.finish_lots(
                    lot.id, self._steps.lots_in_view | self._dispatcher.lots_waiting()
                )
                if scene := self._steps.cameras[camera].scene:
                    self._screens.show(scene, is_stale=not frame)
                supervisor.progress(self._describe)
                if stop.is_set() or self._station.new_settings.is_set():
                    break
            if stop.is_set() or not self._station.new_settings.is_set():
                supervisor.stopping()
        finally:
            self._health.note_end()
            # However the run ends, fruit that was seen gets its record.
            self._finish()

    def _drain(self, feed: Iterator[Look]) -> None:
        """Follows the belt, with ready off, until the fruit that was decided has had its pulses."""
        if not (sorter := self._sorter) or not self._station.config.sorter.pins:
            return
        self._health.set("stopping", STOPPING)
        steps, until_s = self._steps, time.monotonic() + DRAIN_S
        while (self._dispatcher.lots_waiting() or sorter.pulses_due) and not steps.is_standing:
            camera, frame = next(feed, (None, None))
            if time.monotonic() > until_s or not (frame or camera in steps.blind(0)):
                break
            if frame:
                self._tell_position(sorter, steps.follow(frame))
        if left := sorter.pulses_due:
            self._health.lose("gate_commands", left)
            log.warning(
                "%d fruit are between camera and gate, and have not been ejected. Take them off by "
                "hand, or start again before the belt moves.",
                left,
            )

    def _step(self, frame: Frame, lot: ActiveLot) -> None:
        steps, camera = self._steps, self._steps.cameras[frame.camera]
        if (before := camera.scene) and before.frame.size_wh != frame.size_wh:
            log.warning("The picture's size has changed to %dx%d.", *frame.size_wh)
        # An unpaced recording's frames are read ahead, so their wait is none of the grader's.
        self._seen_s = (
            frame.captured_s if self._live or self._station.source.paced else time.monotonic()
        )
        was_watched = self._scene and frame.time_s - self._scene.frame.time_s < SHORT_GAP_S
        scene = self._scene = steps.follow(frame, after_break=self._blank_frames[frame.camera] > 0)
        if self._sorter:
            self._tell_position(self._sorter, scene)
            if not (before or frame.camera):
                self._resend(self._sorter, *camera.belt.resumed)
        self._dispatch(steps.decide(scene, lot))
        if scene.blind_s and not (was_watched and len(steps.cameras) > 1):
            self._books.record_blind_time(scene.blind_s)
        self._keep_books(scene)
        self._alarms.note_scene(scene, lot)
        self._alarms.note_line(steps)
        self._blank_frames[frame.camera] = 0

    def _tell_position(self, sorter: Sorter, scene: Scene) -> None:
        gauge = self._steps.gauge
        if gauge.leader == scene.frame.camera:
            sorter.belt_moved(gauge.position)
        else:
            self._tell_count(time.monotonic())

    def _tell_count(self, now_s: float) -> None:
        """The encoder's thread calls it too, so that a gate need not wait for a frame."""
        if self._sorter and (position := self._steps.gauge.counted_position(now_s)):
            self._sorter.belt_moved(position)

    def _resend(self, sorter: Sorter, counted: list[tuple[Place, str]], from_travel: float) -> None:
        gauge = self._steps.gauge
        for place, outlet in counted:
            ended_at = gauge.place_of(0, replace(place, travel=from_travel))
            sorter.resend(gauge.place_of(0, place), outlet, ended_at.travel)

    def _wait_for_picture(self, camera: int) -> None:
        """On a live belt that no camera sees, fruit that is still undecided cannot wait long."""
        self._blank_frames[camera] += 1
        self._empty_since_s, self._station.seen_empty_s = None, 0
        if self._live and time.monotonic() - self._seen_s > SHORT_GAP_S:
            self._finish()

    def _finish(self) -> None:
        doubts: list[Doubt] = ["camera_fault"] if all(self._blank_frames) else []
        if self._steps.lots_in_view or not doubts:
            self._dispatch(
                self._steps.finish(self._station.lots.current, *doubts), time.monotonic()
            )

    def _dispatch(self, fruit: Iterable[DecidedFruit], seen_s: float | None = None) -> None:
        time_s = (self._scene.frame.time_s if self._scene else 0) - self._started_s * self._live
        for decided in fruit:
            self._alarms.note_fruit(decided)
            self._dispatcher.dispatch(
                decided, time_s, seen_s or self._seen_s, decided.deadline_s - self._now_s()
            )

    def _keep_books(self, scene: Scene) -> None:
        self._tally.note_frame(scene.frame, searched=scene.searched)
        self._health.note_frame()
        self._time_empty_belt(scene)
        if self._tally.frames % DROPS_RECORDED_EVERY == 0:
            self._books.record_drops()
        self._standing_frames = self._standing_frames + 1 if self._steps.is_standing else 0
        if self._live and self._standing_frames == REMEMBERED_AFTER_FRAMES:
            self._remember_belt()

    def _time_empty_belt(self, scene: Scene) -> None:
        has_fruit = any(one.confirmed and not one.fixed for one in scene.sightings)
        if has_fruit or self._empty_since_s is None:
            self._empty_since_s = scene.frame.time_s
        self._station.seen_empty_s = scene.frame.time_s - self._empty_since_s

    def _remember_belt(self) -> None:
        for number, camera in enumerate(self._steps.cameras):
            self._books.remember_belt(number, camera.belt.memory(self._dispatcher.outlets()))

    def _close_books(self) -> None:
        self._books.record_drops()
        self._books.finish_lots(self._station.lots.current.id, set())
        if not self._scene:
            return
        self._remember_belt()
        blank_s = min(self._blank_frames) / self._station.source.fps
        blank_s = time.monotonic() - self._seen_s if self._live and blank_s else blank_s
        if blank_s > SHORT_GAP_S:
            self._books.record_blind_time(blank_s)

    def _now_s(self) -> float:
        return self._scene.frame.time_s if self._scene and not self._live else time.monotonic()

    def _describe(self) -> str:
        station, alarms = self._station, self._health.alarms()
        return (
            f"Grading {station.source.name} with {station.grader.backend}: "
            f"{self._tally.by_outlet.total()} fruit, {self._tally.rates()[0]:.0f} frames/s, "
            f"{self._health.losses['frames']} dropped"
        ) + (f". ALARM: {alarms[0]}" if alarms else "")
