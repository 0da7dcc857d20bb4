"""Knows which fruit is which, and where each lies on the belt."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from edge.belt.following import BeltFollower, Search
from edge.belt.gaps import Gap
from edge.belt.scene import Fruit, Scene, Sighting
from edge.belt.track import Track
from edge.media.boxes import as_box
from edge.media.likeness import look_alike, thumbnail
from edge.settings.config import BeltConfig
from edge.types import BeltMemory, Frame, Picture, Place

# So many, and so many diameters apart.
PLACED_FROM_SIGHTINGS, PLACINGS_APART = 6, 0.5
# So many times the usual time between two frames is a gap, and not a few dropped frames.
GAP_FRAMES = 4.5
SHORTEST_FRAME_S, SHORTEST_GAP_S = 0.001, 0.1


@dataclass
class _Entry:
    fruit: Fruit = field(default_factory=Fruit)
    place: Place | None = None
    # By each recent sighting, the belt's travel when the fruit was at the picture's middle.
    placings_px: deque[float] = field(default_factory=lambda: deque(maxlen=PLACED_FROM_SIGHTINGS))
    placed_at_px: float = math.inf
    was_in_view: bool = True

    def note_placing(self, placing_px: float, progress_px: float, diameter_px: float) -> None:
        """At a crawl, sightings in a row share their error, so only the latest of them counts."""
        if abs(progress_px - self.placed_at_px) < PLACINGS_APART * diameter_px:
            self.placings_px.pop()
        else:
            self.placed_at_px = progress_px
        self.placings_px.append(placing_px)


class Belt:
    """`memory` is what an earlier run left. A recording goes on from it only if it is another."""

    def __init__(
        self,
        config: BeltConfig,
        search: Search,
        memory: BeltMemory | None = None,
        *,
        live: bool = True,
    ) -> None:
        self._config, self._search, self._memory, self._live = config, search, memory, live
        self._follower = BeltFollower(config, search)
        self._entries: dict[Track, _Entry] = {}
        self._first_bgr: Picture | None = None
        self._last: Frame | None = None
        self._frame_s = math.inf
        # The earlier run's fruit that has been found again, and the belt's travel at its end.
        self.resumed: tuple[list[tuple[Place, str]], float] = [], 0

    @property
    def is_standing(self) -> bool:
        return self._follower.is_standing

    def follow(self, frame: Frame, *, after_break: bool = False) -> Scene:
        last, self._last = self._last, frame
        if last is None:
            self._first_bgr = thumbnail(frame.image_bgr)
            given_up = self._resume(frame, self._memory) if self._memory else None
            return self._scene(
                frame, self._follower.follow(frame) if given_up is None else given_up
            )
        # A network camera's frames may come in a burst.
        elapsed_s = max(frame.time_s - last.time_s, SHORTEST_FRAME_S)
        if frame.image_bgr.shape == last.image_bgr.shape:
            if not after_break and elapsed_s <= max(SHORTEST_GAP_S, GAP_FRAMES * self._frame_s):
                usual_s = self._frame_s if math.isfinite(self._frame_s) else elapsed_s
                self._frame_s = 0.8 * usual_s + 0.2 * elapsed_s
                return self._scene(frame, self._follower.follow(frame))
            if (given_up := self._follower.bridge(frame, self._gap(last, frame))) is not None:
                # Or a camera that has slowed for good would give nothing but gaps.
                self._frame_s *= 1.5
                return self._scene(frame, given_up)
        given_up = self._start_over() + (self._follower.follow(frame) or [])
        return self._scene(frame, given_up, elapsed_s)

    def last_scene(self) -> Scene | None:
        """The latest frame once more, searched if it was not, for when no other may come."""
        return self._scene(self._last, self._follower.catch_up()) if self._last else None

    def memory(self, outlets: Mapping[Fruit, str]) -> BeltMemory | None:
        """What a restart needs of the fruit that has an outlet, if any of it is in the picture."""
        counted = [
            (track, entry.place, outlet)
            for track, entry in self._entries.items()
            if (outlet := entry.fruit.counted_for or outlets.get(entry.fruit)) and entry.place
        ]
        if not self._last or self._first_bgr is None or not any(t.in_view for t, _, _ in counted):
            return None
        return BeltMemory(
            self._first_bgr,
            thumbnail(self._last.image_bgr),
            np.array(self._last.image_bgr.shape[1::-1]),
            self._follower.tracker.motion.forward_xy,
            self._follower.searched_at_px,
            np.array([track.centre_xy for track, _, _ in counted]),
            np.array([track.whole_wh for track, _, _ in counted]),
            np.array([track.colour_bgr for track, _, _ in counted]),
            np.array([track.in_view for track, _, _ in counted]),
            np.array(
                [
                    (place.lane, place.travel, place.diameter, place.across)
                    for _, place, _ in counted
                ]
            ),
            np.array([outlet for _, _, outlet in counted]),
        )

    def _gap(self, last: Frame, frame: Frame) -> Gap:
        tracker = self._follower.tracker
        shows_motion = self.is_standing or any(t.seen_now and not t.fixed for t in tracker.tracks)
        still = shows_motion and look_alike(thumbnail(last.image_bgr), thumbnail(frame.image_bgr))
        length_px = frame.image_bgr.shape[1 - tracker.axis]
        return Gap(frame.time_s - last.time_s, self._frame_s, length_px, still)

    def _resume(self, frame: Frame, memory: BeltMemory) -> list[Track] | None:
        small = thumbnail(frame.image_bgr)
        is_replay = not self._live and look_alike(memory.first_bgr, small)
        if is_replay or tuple(memory.size_wh) != frame.image_bgr.shape[1::-1]:
            return None
        places = [
            Place(int(lane), travel, diameter, across=across)
            for lane, travel, diameter, across in memory.places.tolist()
        ]
        counted = list(zip(places, memory.outlets.tolist(), strict=True))
        for row, (place, outlet) in enumerate(counted):
            track = Track.remembered(
                memory.centres_xy[row],
                memory.whole_wh[row],
                memory.colours_bgr[row],
                in_view=bool(memory.in_view[row]),
            )
            self._entries[track] = _Entry(Fruit(outlet), place)
        self._follower.restore(list(self._entries), memory.forward_xy, memory.travel_px)
        length_px = frame.image_bgr.shape[1 - self._follower.tracker.axis]
        gap = Gap(math.inf, 1, length_px, look_alike(memory.last_bgr, small), not self._live)
        if (given_up := self._follower.bridge(frame, gap)) is None:
            self._follower, self._entries = BeltFollower(self._config, self._search), {}
        else:
            self.resumed = counted, memory.travel_px / length_px
        return given_up

    def _start_over(self) -> list[Track]:
        """Returns the tracks that were known."""
        before = self._follower
        self._follower = BeltFollower(self._config, self._search, before.epoch + 1)
        self._follower.restore([], before.tracker.motion.forward_xy, 0)
        return before.tracker.tracks

    def _scene(
        self, frame: Frame, given_up: list[Track] | None, blind_s: float | None = None
    ) -> Scene:
        """`given_up` is None for a frame that was not searched."""
        follower, tracker, sightings = self._follower, self._follower.tracker, []
        forgotten = [self._entries.pop(t).fruit for t in given_up or () if t in self._entries]
        for track in tracker.tracks:
            entry = self._entries.get(track) or self._entries.setdefault(track, _Entry())
            if track.in_view or entry.was_in_view:
                sightings.append(self._sighting(frame, track, entry, searched=given_up is not None))
            entry.was_in_view = track.in_view
        return Scene(
            frame,
            follower.position(frame),
            sorted(sightings, key=lambda sighting: -sighting.progress_px),
            forgotten,
            given_up is not None,
            tracker.axis,
            tracker.forward_sign,
            follower.stride_px,
            follower.is_skipping,
            tracker.motion.alarm,
            blind_s,
        )

    def _sighting(self, frame: Frame, track: Track, entry: _Entry, *, searched: bool) -> Sighting:
        tracker = self._follower.tracker
        progress_px = tracker.progress_px(track)
        if not entry.place or (searched and not entry.fruit.counted_for):
            entry.place = self._place(
                frame, track, entry, self._follower.searched_at_px - progress_px
            )
        return Sighting(
            entry.fruit,
            entry.place,
            as_box(self._follower.box_now(track)),
            track.score,
            track.whole_wh,
            progress_px,
            float(track.centre_xy[1 - tracker.axis]),
            track.diameter_px,
            found=track.seen_now,
            whole=track.whole,
            doubled=track.doubled,
            seen_s=track.seen_s,
            hidden_s=track.hidden_s,
            confirmed=track.confirmed,
            has_moved=track.has_moved,
            carried=track.confirmed and not track.frames_left_behind,
            fixed=track.fixed,
            has_passed=tracker.has_passed(track),
        )

    def _place(self, frame: Frame, track: Track, entry: _Entry, placing_px: float) -> Place:
        tracker = self._follower.tracker
        # Until the belt's way is known, there is no telling how far along it a fruit lies.
        if track.seen_now and track.whole and tracker.forward_sign:
            entry.note_placing(placing_px, tracker.progress_px(track), track.diameter_px)
        axis, size_wh = tracker.axis, frame.size_wh
        across_px, breadth_px = float(track.centre_xy[1 - axis]), size_wh[1 - axis]
        placings_px = entry.placings_px or [placing_px]
        travel = sum(placings_px) / len(placings_px) / size_wh[axis]
        return Place(
            self._config.lane_at(across_px / breadth_px),
            travel,
            track.diameter_px / size_wh[axis],
            self._follower.epoch,
            (across_px - breadth_px / 2) / size_wh[axis],
        )
