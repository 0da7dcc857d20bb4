"""When each fruit is looked at: at even steps across the picture, in the order of its lane."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from edge.config import BeltConfig
from edge.types import Frame
from edge.vision.following import BeltFollower
from edge.vision.tracking import Track

# Where a view counts as taken, in shares of the picture.
Mark = tuple[float, float]

# A last view may be put off by this much of the picture, so that decisions do not queue.
LEEWAY = 0.08
SAME_LANE = 0.6  # diameters


class _Due(NamedTuple):
    mark: Mark
    can_wait: bool


class ViewPlanner:
    def __init__(self, config: BeltConfig, follower: BeltFollower) -> None:
        self._config, self._follower, self._tracker = config, follower, follower.tracker

    def take_views(
        self, frame: Frame, marks: Mapping[Track, list[Mark]], *, searched: bool
    ) -> tuple[list[Track], list[Track]]:
        """The fruit to look at for the last time, and the other fruit. Adds to their marks."""
        last, earlier, undecided = dict[Track, Mark](), dict[Track, Mark](), list[Track]()
        # A search has taken its frame's time. Any other frame has the time for one decision.
        urgent = 0 if searched else 1
        for track in sorted(marks, key=self._tracker.progress_px, reverse=True):
            due = self._due(frame, track, marks[track], searched=searched)
            if due and len(marks[track]) + 1 < self._config.views:
                earlier[track] = due.mark
            elif due and not self._is_behind(track, undecided):
                last[track] = due.mark
                urgent = urgent if due.can_wait else len(last)
            if track not in last and track.confirmed and not track.fixed:
                undecided.append(track)
        last = dict(islice(last.items(), urgent))
        for track, mark in (last | earlier).items():
            marks[track].append(mark)
        return list(last), list(earlier)

    def _due(self, frame: Frame, track: Track, marks: list[Mark], *, searched: bool) -> _Due | None:
        if not track.seen_now or track.cut_off or len(marks) >= self._config.views:
            return None
        x0, y0, x1, y1 = (
            self._follower.box_now(track) / (frame.image_bgr.shape[1::-1] * 2)
        ).tolist()
        carried = track.confirmed and not track.frames_left_behind
        if not searched and not (carried and min(x0, y0, 1 - x1, 1 - y1) > 0):
            return None
        x, y = (x0 + x1) / 2, (y0 + y1) / 2
        apart = min((max(abs(x - mx), abs(y - my)) for mx, my in marks), default=1)
        if (overdue := apart - self._config.view_spacing) < 0:
            return None
        low, high = (y0, y1) if self._tracker.axis else (x0, x1)
        behind, ahead = (low, 1 - high) if self._tracker.forward_sign > 0 else (1 - high, low)
        can_wait = carried and self._follower.is_skipping and overdue < LEEWAY < ahead
        return _Due((x, y) if marks else self._backdated(frame, (x, y), behind), can_wait)

    def _is_behind(self, track: Track, leading: list[Track]) -> bool:
        across, reach_px = 1 - self._tracker.axis, SAME_LANE * track.diameter_px
        return any(
            abs(one.centre_xy[across] - track.centre_xy[across]) < reach_px for one in leading
        )

    def _backdated(self, frame: Frame, place: Mark, behind: float) -> Mark:
        """To where it was first wholly in the picture, which a search may be well behind."""
        axis = self._tracker.axis
        stride = self._follower.stride_px / frame.image_bgr.shape[1 - axis]
        back = max(0, min(behind, stride)) * self._tracker.forward_sign
        return (place[0], place[1] - back) if axis else (place[0] - back, place[1])
