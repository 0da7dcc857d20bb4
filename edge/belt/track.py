"""What one camera knows of one thing in its picture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from edge.belt.marks import Marks, shows_part
from edge.types import Floats

FRAMES_TO_BE_FIXED = 3
# Unseen for longer, a fruit is hidden and not merely missed.
HIDDEN_AFTER_S = 0.3


@dataclass(eq=False)
class Track:
    born_xy: Floats
    # The stream's first frame may be the only one to show a fruit near the exit.
    from_first_frame: bool
    centre_xy: Floats
    diameter_px: float
    colour_bgr: Floats
    # As last seen.
    box_xyxy: Floats = field(default_factory=lambda: np.zeros(4))
    score: float = 0
    cut_off: bool = False  # by the picture's edge
    half_hidden: bool = False
    doubled: bool = False
    seen_s: float = 0
    seen_now: bool = True
    in_view: bool = True
    has_left: bool = False  # since it was last seen
    hits: int = 0
    misses: int = 0
    missed: bool = False  # in full view, at the last update
    # For how long it should have been in view, and was not seen.
    hidden_s: float = 0
    has_moved: bool = False
    frames_left_behind: int = 0
    # Of its two largest boxes, the larger first.
    largest_wh: list[Floats] = field(default_factory=list)

    @classmethod
    def remembered(
        cls, centre_xy: Floats, whole_wh: Floats, colour_bgr: Floats, *, in_view: bool
    ) -> Track:
        """A fruit that an earlier run had followed."""
        track = cls(centre_xy, False, centre_xy, float(np.sqrt(whole_wh.prod())), colour_bgr)
        track.hits, track.has_moved, track.largest_wh = 2, True, [whole_wh]
        track.seen_now, track.in_view, track.has_left = False, in_view, not in_view
        return track

    @property
    def confirmed(self) -> bool:
        return self.hits >= 2 or (self.from_first_frame and not self.misses and not self.in_view)

    @property
    def fixed(self) -> bool:
        """Stands still while the belt moves: a part of the machine, or a fruit that is stuck."""
        return self.frames_left_behind >= FRAMES_TO_BE_FIXED

    @property
    def is_covered(self) -> bool:
        """Whether the fruit should be in the picture, and something seems to be in the way."""
        return (
            self.in_view
            and not self.seen_now
            and (self.half_hidden or self.hidden_s > HIDDEN_AFTER_S)
        )

    @property
    def whole(self) -> bool:
        return not (self.cut_off or self.half_hidden)

    @property
    def whole_wh(self) -> Floats:
        """Its box with nothing in the way. The very largest may have taken in a neighbour."""
        return self.largest_wh[-1] if self.largest_wh else np.full(2, self.diameter_px)

    def see(self, box_xyxy: Floats, marks: Marks, index: int, carried_to_xy: Floats) -> None:
        """A part of the fruit tells neither its size nor its colour, and little of its place."""
        box_wh, self.cut_off = box_xyxy[2:] - box_xyxy[:2], bool(marks.cut_off[index])
        may_be_part = bool(self.largest_wh) and not self.cut_off
        self.half_hidden = may_be_part and bool(shows_part(box_wh, self.whole_wh))
        self.box_xyxy, self.centre_xy = box_xyxy, marks.centres_xy[index]
        if self.half_hidden:
            play = np.maximum(self.whole_wh - box_wh, 0) / 2
            self.centre_xy = np.clip(carried_to_xy, self.centre_xy - play, self.centre_xy + play)
        elif not self.cut_off:
            self.diameter_px = float(marks.diameters_px[index])
            self.colour_bgr = marks.colours_bgr[index]
            # A fruit that moves away from a tilted camera shrinks on both sides at once.
            kept = min(1, float((box_wh / self.whole_wh).max()))
            sizes = [*(wh * kept for wh in self.largest_wh), box_wh]
            self.largest_wh = sorted(sizes, key=lambda wh: -wh[0] * wh[1])[:2]
        self.seen_now = self.in_view = True
        self.hits += 1
        self.hidden_s, self.has_left, self.missed = 0, False, False
        if np.hypot(*(self.centre_xy - self.born_xy)) > self.diameter_px:
            self.has_moved = True


def marks_of(tracks: Sequence[Track]) -> Marks:
    return Marks(
        np.reshape([track.centre_xy for track in tracks], (-1, 2)),
        np.array([track.diameter_px for track in tracks], float),
        np.reshape([track.colour_bgr for track in tracks], (-1, 3)),
        np.array([track.cut_off for track in tracks], bool),
    )
