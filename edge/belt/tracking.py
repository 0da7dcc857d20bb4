"""Follows each thing across one camera's picture, and a little way beyond it.

A fruit that is hidden or has left the picture is carried along with the belt, so that what comes
out of hiding, or back in a reversal, is the same fruit and not a new one.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edge.belt.marks import Marks, distances, marks_of_boxes, nearest_pairs, same_hues, visibility
from edge.belt.matching import GATE, LONG_HIDDEN_S, STANDING_GATE, match, parts_of
from edge.belt.motion import BeltMotion
from edge.belt.relocating import relocate
from edge.belt.track import HIDDEN_AFTER_S, Track, marks_of
from edge.media.boxes import areas, overlaps
from edge.settings.config import BeltConfig
from edge.types import Detections, Floats, Frame, Mask

# Lengths are in fruit diameters.
REGAIN_REACH = 3.5
ENTRY_ZONE = 1.5
REMEMBERED_PICTURES = 3
MAX_REMEMBERED = 300
DOUBLED_OVERLAP = 0.3
MISSES_OF_A_FLASH = 3


class BeltTracker:
    def __init__(self, config: BeltConfig) -> None:
        self.motion = BeltMotion(config)
        self.tracks: list[Track] = []
        self._last: Frame | None = None
        self._size_wh = np.ones(2)

    def update(
        self, frame: Frame, found: Detections, skipped: int = 0, foretold_xy: Floats | None = None
    ) -> list[Track]:
        """Brings `tracks` up to this frame, and returns those that it has given up."""
        marks = self._marks_in(frame, found)
        frames = max(1, frame.index - self._last.index) if self._last else 1
        if foretold_xy is not None:
            self.motion.foretell(foretold_xy, frames)
        return self.move_to(frame, found, self._belt_shift(found, marks, frames, skipped), marks)

    def shift_after_gap(
        self, frame: Frame, found: Detections, expected_px: Sequence[float]
    ) -> float | None:
        """How far the belt has moved along its axis since the last update, if the fruit tells."""
        return self._relocate(self._marks_in(frame, found), expected_px)

    def move_to(
        self, frame: Frame, found: Detections, shift: Floats, marks: Marks | None = None
    ) -> list[Track]:
        """As `update`, where the belt's shift is known."""
        marks = marks or self._marks_in(frame, found)
        is_first = self._last is None and not self.tracks
        # A gap in the pictures hides no fruit in particular.
        elapsed_s = min(frame.time_s - (self._last or frame).time_s, HIDDEN_AFTER_S)
        self._last = frame
        owners = match(self.tracks, found.boxes_xyxy, marks, shift, self._size_wh)
        for track in self.tracks:
            track.seen_now = False
        for index in (index for index in range(len(found)) if index not in owners):
            centre, diameter_px = marks.centres_xy[index], float(marks.diameters_px[index])
            owners[index] = Track(centre, is_first, centre, diameter_px, marks.colours_bgr[index])
            owners[index].seen_now = False
            self.tracks.append(owners[index])
        doubled = _doubled(found.boxes_xyxy)
        for index, track in owners.items():
            if not track.seen_now:
                track.see(found.boxes_xyxy[index], marks, index, track.centre_xy + shift)
                track.score, track.seen_s = float(found.scores[index]), frame.time_s
                track.doubled = bool(doubled[index])
        self._carry_unseen(shift, elapsed_s)
        return self._forget()

    def progress_px(self, track: Track) -> float:
        """How far past the picture's middle a fruit is, towards the sorter."""
        axis = self.axis
        past_middle_px = track.centre_xy[axis] - self._size_wh[axis] / 2
        return float(past_middle_px * self.forward_sign)

    def has_passed(self, track: Track) -> bool:
        """Too far on to be seen whole again. A fruit that a reversal took out will come back."""
        last_stretch_px = max(0, float(self._size_wh[self.axis]) / 2 - track.diameter_px)
        return (track.cut_off or not track.in_view) and self.progress_px(track) > last_stretch_px

    @property
    def axis(self) -> int:
        return self.motion.axis

    @property
    def forward_sign(self) -> float:
        return self.motion.forward_sign

    def _marks_in(self, frame: Frame, found: Detections) -> Marks:
        self._size_wh = np.array(frame.image_bgr.shape[1::-1], float)
        return marks_of_boxes(found.boxes_xyxy, frame.image_bgr)

    def _belt_shift(self, found: Detections, marks: Marks, frames: int, skipped: int) -> Floats:
        riding = [track for track in self.tracks if track.in_view and not track.fixed]
        fixed = marks_of([track for track in self.tracks if track.fixed])
        moving, expected = np.ones(len(marks), bool), self.motion.expected(frames)
        moving[[index for _, index in nearest_pairs(distances(fixed, marks, 0), STANDING_GATE)]] = (
            False
        )
        telling, boxes = _telling_of_motion(riding, found, marks, expected)
        measured = self.motion.measure(
            marks_of(telling), marks[moving & boxes], frames, skipped, self._size_wh
        )
        # An empty picture hides the belt's motion, so fruit that has left waits just outside it.
        coasting = any(not track.has_left for track in riding)
        shift = expected * coasting if measured is None else measured
        if (corrected := self._corrected(marks[moving & boxes], shift)) is not None:
            return corrected
        is_guess = measured is None and boxes.all()
        regained = self._regain(marks[moving], shift) if is_guess else None
        return shift if regained is None else regained

    def _corrected(self, marks: Marks, shift: Floats) -> Floats | None:
        """The shift that the whole pattern fits, if this one leaves most boxes unexplained."""
        old = visibility(marks.centres_xy - shift, marks.diameters_px, self._size_wh) == 1
        explained = nearest_pairs(distances(marks_of(self.tracks), marks[old], shift), GATE / 2)
        if old.sum() < 2 or 2 * len(explained) > old.sum() or not self.motion.has_run:
            return None
        shift_px = self._relocate(marks, [shift[self.axis]])
        if shift_px is None or abs(shift_px - shift[self.axis]) < GATE * marks.diameters_px.min():
            return None
        return np.asarray(np.eye(2)[self.axis] * shift_px)

    def _relocate(self, marks: Marks, expected_px: Sequence[float]) -> float | None:
        # Where the belt has taken fruit that left an empty picture is only a guess.
        known = [
            t for t in self.tracks if not t.fixed and (t.in_view or t.hidden_s > HIDDEN_AFTER_S)
        ]
        return relocate(marks_of(known), marks, self.axis, self._size_wh, expected_px)

    def _regain(self, marks: Marks, guess: Floats) -> Floats | None:
        """The shift that puts a known fruit on a box which no new fruit can explain.

        Such a box is in mid-picture near a fruit that went missing, or at the end where one left.
        """
        tracks = [
            track
            for track in self.tracks
            if track.confirmed
            and not track.fixed
            and (track.has_moved or track.hidden_s < LONG_HIDDEN_S)
        ]
        known = marks_of(tracks)

        def explained(shift: Floats) -> int:
            return len(nearest_pairs(distances(known, marks, shift), GATE))

        if not tracks or not len(marks) or explained(guess):
            return None
        axis = self.axis
        middle = self._size_wh[axis] / 2
        old_along, new_along = (
            known.centres_xy[:, axis] - middle,
            marks.centres_xy[:, axis] - middle,
        )
        has_left = np.array([[track.has_left] for track in tracks])
        same_end = np.outer(old_along, new_along) > 0
        mid_picture = middle - np.abs(new_along) > ENTRY_ZONE * marks.diameters_px
        offsets = marks.centres_xy - known.centres_xy[:, None]
        apart = np.abs(offsets) / known.diameters_px[:, None, None]
        in_lane = (apart[..., axis] < REGAIN_REACH) & (apart[..., 1 - axis] < GATE)
        likely = (
            in_lane
            & same_hues(known, marks)
            & np.where(has_left, same_end & ~mid_picture, mid_picture)
        )
        if not (shifts := sorted(offsets[likely], key=lambda shift: abs(shift[axis]))):
            return None
        self.motion.forget_speed()
        return np.asarray(max(shifts, key=explained))

    def _carry_unseen(self, shift: Floats, elapsed_s: float) -> None:
        unseen = [track for track in self.tracks if not track.seen_now]
        known = marks_of(unseen)
        centres = known.centres_xy + np.outer([not track.fixed for track in unseen], shift)
        chances = visibility(centres, known.diameters_px, self._size_wh)
        for track, centre, chance in zip(unseen, centres, chances.tolist(), strict=True):
            track.centre_xy, track.in_view = centre, chance > 0.3
            track.has_left |= not track.in_view
            track.hidden_s += elapsed_s * track.in_view
            track.missed = chance == 1 and track.hidden_s < LONG_HIDDEN_S
            track.misses += chance > 0.8

    def _forget(self) -> list[Track]:
        centres = marks_of(self.tracks).centres_xy
        away = np.abs(centres / self._size_wh - 0.5).max(axis=1) > REMEMBERED_PICTURES + 0.5
        unseen = [track for track in self.tracks if not track.seen_now]
        gone = set(unseen[:-MAX_REMEMBERED])
        for track, far in zip(self.tracks, away, strict=True):
            flash = not track.confirmed and (track.misses >= MISSES_OF_A_FLASH or not track.in_view)
            if far or flash or (track.fixed and track.hidden_s > LONG_HIDDEN_S):
                gone.add(track)
        given_up = [track for track in self.tracks if track in gone]
        self.tracks = [track for track in self.tracks if track not in gone]
        return given_up


def _telling_of_motion(
    riding: list[Track], found: Detections, marks: Marks, expected: Floats
) -> tuple[list[Track], Mask]:
    """The tracks and boxes to measure by. The middle of a half hidden fruit moves at half speed."""
    parts = parts_of(riding, found.boxes_xyxy, marks, expected) & ~marks.cut_off
    hidden = np.array([track.is_covered for track in riding], bool)
    boxes = np.asarray(~parts.any(axis=0))
    if hidden.any():
        returned = nearest_pairs(distances(marks_of(riding)[hidden], marks, expected), GATE / 2)
        boxes[[index for _, index in returned]] = False
    left_out = hidden | parts.any(axis=1)
    return [track for track, out in zip(riding, left_out, strict=True) if not out], boxes


def _doubled(boxes_xyxy: Floats) -> Mask:
    """Fruit that lie so far over each other that no gate could part them."""
    smaller = np.minimum.outer(areas(boxes_xyxy), areas(boxes_xyxy))
    return np.asarray(
        (overlaps(boxes_xyxy, boxes_xyxy) > DOUBLED_OVERLAP * smaller).sum(axis=1) > 1
    )
