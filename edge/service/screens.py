"""Feeds the console's pictures, and the first camera's to the window and the overlay's video."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from edge.belt.scene import Fruit, Scene
from edge.display.overlay import Status
from edge.display.window import Window
from edge.media.video import VideoFile
from edge.service.dispatch import Dispatcher
from edge.service.steps import Steps
from edge.status.station import Station
from edge.types import Decision, Shown

# Of a fruit's square. The label of a smaller sliver would cover its neighbour's.
MIN_SHOWN_SHARE = 0.75


class Screens:
    def __init__(
        self,
        station: Station,
        steps: Steps,
        dispatcher: Dispatcher,
        window: Window | None,
        video: VideoFile | None,
    ) -> None:
        self._station, self._steps, self._dispatcher = station, steps, dispatcher
        self._window, self._video = window, video
        self._provisional: WeakKeyDictionary[Fruit, Decision] = WeakKeyDictionary()

    def show(self, scene: Scene, *, is_stale: bool) -> None:
        station, image_bgr = self._station, scene.frame.image_bgr
        if not is_stale:
            station.live_views[scene.frame.camera].offer(scene.frame, lambda: self._shown(scene))
        if scene.frame.camera:
            return
        window = self._window if self._window and self._window.wants_picture() else None
        if not window and not self._video:
            return
        status = Status(
            *station.tally.rates(),
            station.tally.by_outlet,
            station.health.losses["frames"],
            station.lots.current.id,
            station.source.simulated,
            next(map(str, station.health.alarms()), None),
        )
        # An old picture must not pass for the belt as it is.
        seen = (image_bgr // 4, []) if is_stale else (image_bgr, self._shown(scene))
        picture = station.overlay.on_frame(*seen, status)
        if window:
            window.show(picture)
        if self._video:
            self._video.write(picture)

    def _shown(self, scene: Scene) -> list[Shown]:
        shown = []
        for sighting in scene.sightings:
            fruit, (x0, y0, x1, y1) = sighting.fruit, sighting.box_xyxy
            if (
                not sighting.found
                or (x1 - x0) * (y1 - y0) <= MIN_SHOWN_SHARE * sighting.diameter_px**2
            ):
                continue
            if decided := self._dispatcher.decision_on(fruit):
                shown.append(Shown(sighting.box_xyxy, *decided))
            elif so_far := self._steps.so_far(scene.frame.camera, fruit):
                (evidence, lot), before = so_far, self._provisional.get(fruit)
                if evidence and not (before and before.views == len(evidence)):
                    self._provisional[fruit] = self._station.grader.judge.decide(
                        evidence, (), lot.terms
                    )
                shown.append(Shown(sighting.box_xyxy, self._provisional.get(fruit), final=False))
        return shown
