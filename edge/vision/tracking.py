"""Follows each fruit across the picture, and a little way beyond it.

Fruit that has left the picture is carried along with the belt, so that a reversal brings back
the same fruit and not a new one.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge.config import BeltConfig
from edge.types import Detections, Floats, Frame, Picture
from edge.vision.detection import areas, overlaps
from edge.vision.motion import BeltMotion, Marks, visibility

# Lengths are in fruit diameters.
GATE = 0.6
GATE_AFTER_LEAVING = 0.8
STANDING_GATE = 0.12
REGAIN_REACH = 3.5
ENTRY_ZONE = 1.5
REMEMBERED_PICTURES = 3
MAX_REMEMBERED = 300
EDGE_SHARE = 0.004
DOUBLED_OVERLAP = 0.3
MISSES_OF_A_FLASH = 3
FRAMES_TO_BE_FIXED = 3
LOST_AFTER_S = 1.5


@dataclass(eq=False)
class Track:
    id: int
    born_xy: Floats
    # The stream's first frame may be the only one to show a fruit near the exit.
    from_first_frame: bool
    centre_xy: Floats
    diameter_px: float
    colour_bgr: Floats
    # As last seen.
    box_xyxy: Floats
    score: float = 0
    cut_off: bool = False
    doubled: bool = False
    seen_s: float = 0
    seen_now: bool = True
    in_view: bool = True
    has_left: bool = False  # since it was last seen
    hits: int = 0
    misses: int = 0
    missed: bool = False  # in full view, at the last update
    missing_s: float = 0
    has_moved: bool = False
    frames_left_behind: int = 0

    @property
    def confirmed(self) -> bool:
        return self.hits >= 2 or (self.from_first_frame and not self.misses and not self.in_view)

    @property
    def fixed(self) -> bool:
        """Stands still while the belt moves: a part of the machine, or a fruit that is stuck."""
        return self.frames_left_behind >= FRAMES_TO_BE_FIXED


class BeltTracker:
    def __init__(self, config: BeltConfig) -> None:
        self.motion = BeltMotion(config)
        self.tracks: list[Track] = []
        self._ids = itertools.count(1)
        self._last: Frame | None = None
        self._size_wh = np.ones(2)

    def resume(self) -> None:
        self._last = None
        self.motion.foretell(np.zeros(2), 1)

    def update(
        self, frame: Frame, found: Detections, skipped: int = 0, foretold_xy: Floats | None = None
    ) -> list[Track]:
        """Brings `tracks` up to this frame, and returns those that it has given up."""
        last, self._last = self._last or frame, frame
        self._size_wh = np.array(frame.image_bgr.shape[1::-1], float)
        marks = _marks_of_boxes(found.boxes_xyxy, frame.image_bgr)
        frames = max(1, frame.index - last.index)
        if foretold_xy is not None:
            self.motion.foretell(foretold_xy, frames)
        shift = self._belt_shift(marks, frames, skipped)
        owners = self._match(marks, shift)
        doubled = _doubled(found.boxes_xyxy)
        for track in self.tracks:
            track.seen_now = False
        for index in range(len(found)):
            track = owners.get(index) or self._new_track(marks, index, first=last is frame)
            _see(track, marks, index)
            track.box_xyxy, track.score = found.boxes_xyxy[index], float(found.scores[index])
            track.doubled, track.seen_s = bool(doubled[index]), frame.time_s
        self._carry_unseen(shift, frame.time_s - last.time_s)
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
        return int(np.abs(self.motion.forward_xy).argmax())

    @property
    def forward_sign(self) -> float:
        return float(np.sign(self.motion.forward_xy[self.axis]))

    def _belt_shift(self, marks: Marks, frames: int, skipped: int) -> Floats:
        riding = [track for track in self.tracks if track.in_view and not track.fixed]
        fixed = [track for track in self.tracks if track.fixed]
        moving = np.ones(len(marks), bool)
        moving[[index for _, index in _pairs(_marks_of(fixed), marks, 0, STANDING_GATE)]] = False
        measured = self.motion.measure(
            _marks_of(riding), marks[moving], frames, skipped, self._size_wh
        )
        if measured is not None:
            return measured
        # An empty picture hides the belt's motion, so fruit that has left waits just outside it.
        coasting = any(not track.has_left for track in riding)
        guess = self.motion.expected(frames) * coasting
        regained = self._regain(marks[moving], guess)
        return guess if regained is None else regained

    def _regain(self, marks: Marks, guess: Floats) -> Floats | None:
        """The shift that puts a known fruit on a box which no new fruit can explain.

        Such a box is in mid-picture near a fruit that went missing, or at the end where one left.
        """
        tracks = [track for track in self.tracks if track.confirmed and not track.fixed]
        known = _marks_of(tracks)
        if not tracks or not len(marks) or _pairs(known, marks, guess, GATE):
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
        shifts = sorted(
            offsets[in_lane & np.where(has_left, same_end & ~mid_picture, mid_picture)],
            key=lambda s: abs(s[axis]),
        )
        if not shifts:
            return None
        self.motion.forget_speed()
        return np.asarray(max(shifts, key=lambda s: len(_pairs(known, marks, s, GATE))))

    def _match(self, marks: Marks, shift: Floats) -> dict[int, Track]:
        """The track that each box belongs to."""
        owners: dict[int, Track] = {}

        def claim(tracks: list[Track], moved_by: Floats | float, gate: float) -> list[Track]:
            taken = set(owners.values())
            tracks = [track for track in tracks if track not in taken]
            free = np.array([index for index in range(len(marks)) if index not in owners], int)
            if not tracks or not len(free):
                return []
            pairs = _pairs(_marks_of(tracks), marks[free], moved_by, gate)
            owners.update({int(free[index]): tracks[number] for number, index in pairs})
            return [tracks[number] for number, _ in pairs]

        fixed = [track for track in self.tracks if track.fixed]
        riding = [track for track in self.tracks if not track.fixed]
        claim(fixed, 0, STANDING_GATE)
        carried = claim(riding, shift, GATE)
        carried += claim([track for track in riding if track.has_left], shift, GATE_AFTER_LEAVING)
        # A stuck fruit may come free.
        for track in carried + claim(fixed, shift, GATE):
            if np.hypot(*shift) > STANDING_GATE * track.diameter_px:
                track.frames_left_behind = 0
        for track in claim([track for track in riding if track.seen_now], 0, STANDING_GATE):
            track.frames_left_behind += 1
        return owners

    def _new_track(self, marks: Marks, index: int, *, first: bool) -> Track:
        centre, diameter_px = marks.centres_xy[index], float(marks.diameters_px[index])
        track = Track(
            next(self._ids),
            centre,
            first,
            centre,
            diameter_px,
            marks.colours_bgr[index],
            np.zeros(4),
        )
        self.tracks.append(track)
        return track

    def _carry_unseen(self, shift: Floats, elapsed_s: float) -> None:
        unseen = [track for track in self.tracks if not track.seen_now]
        known = _marks_of(unseen)
        centres = known.centres_xy + np.outer([not track.fixed for track in unseen], shift)
        chances = visibility(centres, known.diameters_px, self._size_wh)
        # Among fruit that is seen, one that is hard to find is still where the belt has taken it.
        among_others = any(track.seen_now and track.has_moved for track in self.tracks)
        for track, centre, chance in zip(unseen, centres, chances.tolist(), strict=True):
            track.centre_xy, track.in_view = centre, chance > 0.3
            track.has_left |= not track.in_view
            track.missed = chance == 1
            track.misses += chance > 0.8
            track.missing_s += elapsed_s * (
                track.in_view and not (among_others and track.has_moved)
            )

    def _forget(self) -> list[Track]:
        centres = _marks_of(self.tracks).centres_xy
        away = np.abs(centres / self._size_wh - 0.5).max(axis=1) > REMEMBERED_PICTURES + 0.5
        out_of_view = [track for track in self.tracks if not track.in_view]
        gone = set(out_of_view[:-MAX_REMEMBERED])
        for track, far in zip(self.tracks, away, strict=True):
            flash = not track.confirmed and (track.misses >= MISSES_OF_A_FLASH or not track.in_view)
            if far or flash or track.missing_s > LOST_AFTER_S:
                gone.add(track)
        self.tracks = [track for track in self.tracks if track not in gone]
        return sorted(gone, key=lambda track: track.id)


def _see(track: Track, marks: Marks, index: int) -> None:
    track.centre_xy, track.cut_off = marks.centres_xy[index], bool(marks.cut_off[index])
    if not track.cut_off:
        track.diameter_px, track.colour_bgr = (
            float(marks.diameters_px[index]),
            marks.colours_bgr[index],
        )
    track.seen_now = track.in_view = True
    track.hits += 1
    track.missing_s, track.has_left, track.missed = 0, False, False
    if np.hypot(*(track.centre_xy - track.born_xy)) > track.diameter_px:
        track.has_moved = True


def _marks_of(tracks: Sequence[Track]) -> Marks:
    return Marks(
        np.reshape([track.centre_xy for track in tracks], (-1, 2)),
        np.array([track.diameter_px for track in tracks], float),
        np.reshape([track.colour_bgr for track in tracks], (-1, 3)),
        np.array([track.cut_off for track in tracks], bool),
    )


def _marks_of_boxes(boxes_xyxy: Floats, image_bgr: Picture) -> Marks:
    size_wh = np.array(image_bgr.shape[1::-1])
    low, high = boxes_xyxy[:, :2], boxes_xyxy[:, 2:]
    rim_px = EDGE_SHARE * size_wh.max()
    at_low, at_high = low <= rim_px, high >= size_wh - rim_px
    # A fruit that the picture's edge cuts off is taken to be round.
    sides = np.where(at_low | at_high, (high - low).max(axis=1, keepdims=True), high - low)
    centres = np.where(at_low & ~at_high, high - sides / 2, low + sides / 2)
    middles = np.hstack([0.75 * low + 0.25 * high, 0.25 * low + 0.75 * high + 1]).astype(int)
    colours = [cv2.mean(image_bgr[y0:y1, x0:x1])[:3] for x0, y0, x1, y1 in middles.tolist()]
    cut_off = (at_low | at_high).any(axis=1)
    return Marks(centres, np.sqrt(sides.prod(axis=1)), np.reshape(colours, (-1, 3)), cut_off)


def _pairs(old: Marks, new: Marks, shift: Floats | float, gate: float) -> list[tuple[int, int]]:
    """Nearest first. Fruit cannot overlap, so there is little for an optimal match to gain."""
    distances = np.linalg.norm((old.centres_xy + shift)[:, None] - new.centres_xy, axis=2)
    distances /= np.add.outer(old.diameters_px, new.diameters_px) / 2
    olds, news = np.nonzero(distances < gate)
    order = np.argsort(distances[olds, news])
    pairs: dict[int, int] = {}
    taken = set()
    for one, other in zip(olds[order].tolist(), news[order].tolist(), strict=True):
        if one not in pairs and other not in taken:
            pairs[one] = other
            taken.add(other)
    return list(pairs.items())


def _doubled(boxes_xyxy: Floats) -> Floats:
    """Fruit that lie so far over each other that no gate could part them."""
    smaller = np.minimum.outer(areas(boxes_xyxy), areas(boxes_xyxy))
    return np.asarray(
        (overlaps(boxes_xyxy, boxes_xyxy) > DOUBLED_OVERLAP * smaller).sum(axis=1) > 1
    )
