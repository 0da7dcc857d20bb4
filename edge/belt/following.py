"""Keeps up with the belt: searches a frame when it has to, and knows how far the belt has run."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

import numpy as np

from edge.belt.gaps import Gap
from edge.belt.odometer import STANDING, Odometer
from edge.belt.track import Track
from edge.belt.tracking import BeltTracker
from edge.settings.config import BeltConfig
from edge.types import BeltPosition, Detections, Floats, Frame, Picture

# Between two searches the belt moves at most this share of the picture.
LONGEST_STRIDE = 1 / 6
MAX_SKIPPED = 6
# A box that is carried along with the belt should be off by no more than this, in diameters.
MAX_STRAY = 0.08
# A fruit that is found only faintly needs every chance, so none is skipped for a while.
CLEAR_SCORE, WARY_SEARCHES = 0.4, 3
# One that has been found so often, and never missed, can do without.
RELIABLE_HITS = 5
# Of the latest frames, in the fit of the speed. The oldest damps noise, but hides a sudden stop.
SPEED_WEIGHTS = np.array([0.3, 1, 1, 1])


# Takes a picture, and the usual size of its fruit or 0.
Search = Callable[[Picture, float], Detections]


class BeltFollower:
    """Tracks what one camera sees, and reads the belt's travel from its pictures."""

    def __init__(self, config: BeltConfig, search: Search, epoch: int = 0) -> None:
        self._config, self._search, self.epoch = config, search, epoch
        self.tracker, self._odometer = BeltTracker(config), Odometer()
        self._last: Frame | None = None
        self._diameter_px = self._step_px = 0.0
        self._may_skip = self._skipped_before = 0
        # Towards the sorter, between the last two searches.
        self.stride_px = 0.0
        # Since the last search: frames passed over, and the travel along the picture's axis.
        self._skipped, self._unsearched_px = 0, 0.0
        # Towards the sorter: the steps' sum, and what the fruit has shown it to be short by.
        self._read_px = self._drift_px = 0.0
        self._whole_at_xy: dict[Track, Floats] = {}
        self._recent: deque[tuple[float, float]] = deque(maxlen=len(SPEED_WEIGHTS))

    def follow(self, frame: Frame) -> list[Track] | None:
        """The tracks that were given up, or None if the frame needed no search."""
        frames = max(1, frame.index - self._last.index) if self._last else 1
        self._last, given_up = frame, None
        step_px = self._odometer.read(frame.image_bgr, frames)
        if step_px is not None and self._whole_at_xy:
            step_px *= self._odometer.roll_correction
        if step_px is not None and self._can_skip(frame, step_px):
            self._skipped += 1
            self._unsearched_px += step_px
        else:
            step_px, given_up = self._search_in(frame, frames, step_px)
        self._step_px = step_px / frames
        self._advance(frame, step_px)
        return given_up

    def catch_up(self) -> list[Track] | None:
        """Searches the last frame after all, if it was skipped and no other will come."""
        return self._search_in(self._last, 0, 0)[1] if self._last and self._skipped else None

    def bridge(self, frame: Frame, gap: Gap) -> list[Track] | None:
        """As `follow`, for the first frame after a gap. None if the belt's place is lost."""
        tracker, unsearched_px = self.tracker, self._unsearched_px
        found = self._search(frame.image_bgr, self._diameter_px)
        expected_px = [unsearched_px + one for one in gap.likely_px(self._step_px)]
        shift_px = None if gap.is_still else tracker.shift_after_gap(frame, found, expected_px)
        shift_px = gap.travel_px(
            None if shift_px is None else shift_px - unsearched_px,
            self._step_px,
            tracker.forward_sign,
        )
        if shift_px is None:
            return None
        given_up = tracker.move_to(
            frame, found, np.eye(2)[tracker.axis] * (unsearched_px + shift_px)
        )
        self._last, self._whole_at_xy = frame, {t: t.centre_xy for t in self._whole_tracks()}
        self._skipped = self._skipped_before = self._may_skip = 0
        self._unsearched_px = self.stride_px = 0
        self._odometer.read(frame.image_bgr, 1)
        if gap.is_still:
            self._step_px = 0
            tracker.motion.foretell(np.zeros(2), 1)
        if not gap.is_short:
            self._recent.clear()
        self._advance(frame, shift_px)
        return given_up

    def restore(self, tracks: list[Track], forward_xy: Floats, travel_px: float) -> None:
        """What an earlier run knew. The first frame then goes to `bridge`."""
        self.tracker.tracks, self._read_px = tracks, travel_px
        self.tracker.motion.restore(forward_xy)

    @property
    def is_standing(self) -> bool:
        return abs(self._step_px) < STANDING * self._diameter_px

    @property
    def travel_px(self) -> float:
        return self._read_px + self._drift_px

    @property
    def searched_at_px(self) -> float:
        return self.travel_px - self._unsearched_px * self.tracker.forward_sign

    @property
    def is_skipping(self) -> bool:
        return bool(self._skipped or self._skipped_before)

    def box_now(self, track: Track) -> Floats:
        """Where the belt has carried it since it was last seen."""
        box_xyxy = track.box_xyxy.copy()
        if not track.seen_now:
            box_xyxy = (
                np.tile(track.centre_xy, 2) + np.hstack([-track.whole_wh, track.whole_wh]) / 2
            )
        box_xyxy[self.tracker.axis :: 2] += self._unsearched_px
        return box_xyxy

    def position(self, frame: Frame) -> BeltPosition:
        """The belt's position at the frame that was last followed."""
        times_s, travels_px = (np.array(self._recent) - (frame.time_s, self._read_px)).T
        weights = SPEED_WEIGHTS[-len(times_s) :]
        powers = np.vander(times_s, 3, increasing=True) * weights[:, None]
        _, speed, half_change = np.linalg.lstsq(powers, travels_px * weights, None)[0].tolist()
        length_px = frame.image_bgr.shape[1 - self.tracker.axis]
        travel, speed, change = np.divide(
            [self.travel_px, speed, 2 * half_change], length_px
        ).tolist()
        return BeltPosition(frame.time_s, frame.captured_s, travel, speed, change, self.epoch)

    def _advance(self, frame: Frame, step_px: float) -> None:
        self._read_px += step_px * self.tracker.forward_sign
        self._recent.append((frame.time_s, self._read_px))

    def _whole_tracks(self) -> list[Track]:
        return [t for t in self.tracker.tracks if t.seen_now and t.whole and not t.fixed]

    def _can_skip(self, frame: Frame, step_px: float) -> bool:
        motion, odometer = self.tracker.motion, self._odometer
        if not (self._config.skip_frames and odometer.trusted and motion.locked) or motion.alarm:
            return False
        if abs(step_px) < STANDING * self._diameter_px and not odometer.still:
            return False
        longest = min(LONGEST_STRIDE, 0.6 * self._config.view_spacing)
        stride_px = longest * frame.image_bgr.shape[1 - self.tracker.axis]
        by_next_frame_px = abs(self._unsearched_px + 2 * step_px)
        return self._skipped < self._may_skip and by_next_frame_px <= stride_px

    def _search_in(
        self, frame: Frame, frames: int, step_px: float | None
    ) -> tuple[float, list[Track]]:
        tracker, odometer, axis = self.tracker, self._odometer, self.tracker.axis
        read_px = None if step_px is None else self._unsearched_px + step_px
        ran_px = self._unsearched_px + (self._step_px * frames if step_px is None else step_px)
        foretold_xy = np.eye(2)[axis] * ran_px if self._skipped else None
        found = self._search(frame.image_bgr, self._diameter_px)
        given_up = tracker.update(frame, found, self._skipped, foretold_xy)
        whole = self._whole_tracks()
        before, self._whole_at_xy = self._whole_at_xy, {track: track.centre_xy for track in whole}
        moves_xy = np.reshape([t.centre_xy - before[t] for t in whole if t in before], (-1, 2))
        if len(moves_xy):
            moved_px = float(np.median(moves_xy[:, axis]))
            if odometer.compare(read_px, moved_px, frames + self._skipped) and odometer.trusted:
                self._drift_px += (moved_px - ran_px) * tracker.forward_sign
            else:
                step_px = moved_px - self._unsearched_px
        elif not odometer.trusted:
            step_px = None
        strays_px = np.linalg.norm(moves_xy - np.eye(2)[axis] * ran_px, axis=1)
        self._set_stride(found, whole, strays_px)
        self._skipped_before, self.stride_px = self._skipped, ran_px * tracker.forward_sign
        self._skipped, self._unsearched_px = 0, 0
        self._learn_lanes(frame, whole)
        # A belt that shows nothing is taken to run on.
        return self._step_px * frames if step_px is None else step_px, given_up

    def _set_stride(self, found: Detections, whole: list[Track], strays_px: Floats) -> None:
        """The stride grows while every fruit is found clearly, and where the belt took it."""
        missed = any(track.missed and not track.fixed for track in self.tracker.tracks)
        faint = [track for track in whole if track.score < CLEAR_SCORE]
        unreliable = any(track.misses or track.hits < RELIABLE_HITS for track in faint)
        # Where most fruit is faint, the next to come may be missed altogether.
        if found.hint_of_more or unreliable or 2 * len(faint) > len(whole):
            self._may_skip = -WARY_SEARCHES
        elif self._may_skip < 0:
            self._may_skip += 1
        elif missed or strays_px.max(initial=0) > MAX_STRAY * self._diameter_px:
            self._may_skip = self._skipped // 2
        else:
            self._may_skip = min(MAX_SKIPPED, 2 * self._may_skip + 1)

    def _learn_lanes(self, frame: Frame, whole: list[Track]) -> None:
        if whole:
            axis, diameters_px = self.tracker.axis, np.array([t.diameter_px for t in whole])
            across_px = np.array([track.centre_xy[1 - axis] for track in whole])
            breadth_px = frame.image_bgr.shape[axis]
            mean_px = float(diameters_px.mean())
            self._diameter_px = 0.8 * (self._diameter_px or mean_px) + 0.2 * mean_px
            self._odometer.learn_lanes(
                axis, across_px / breadth_px, diameters_px / breadth_px, self._diameter_px
            )
