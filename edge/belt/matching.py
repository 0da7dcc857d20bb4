"""Which track each of a frame's boxes belongs to, once the belt's shift is known."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edge.belt.marks import Marks, distances, nearest_pairs, same_hues, shows_part
from edge.belt.track import Track, marks_of
from edge.media.boxes import areas, overlaps
from edge.types import Floats, Mask

# Lengths are in fruit diameters.
GATE = 0.6
GATE_AFTER_LEAVING = 0.8
# Slivers have made the belt seem slower than it is.
GATE_AFTER_COVER = 2.2
STANDING_GATE = 0.12
# After so long out of sight a fruit may have been taken away, and another put down there.
LONG_HIDDEN_S = 1.5
# So much of a part lies inside the box that the whole fruit would have.
PART_INSIDE = 0.7
# How far a hidden fruit may be from where it is expected.
PLAY, VAGUE_LEAD = 0.2, 0.7
VAGUE_SKEW = 1.4
MAX_GROWTH = 1.3


def match(
    tracks: Sequence[Track], boxes_xyxy: Floats, marks: Marks, shift: Floats, size_wh: Floats
) -> dict[int, Track]:
    """Each box's track, by the box's index. Of a fruit's several parts the largest is first."""
    owners: dict[int, Track] = {}

    def claim(candidates: list[Track], moved_by: Floats | float, gate: float) -> list[Track]:
        taken = set(owners.values())
        candidates = [track for track in candidates if track not in taken]
        free = np.array([index for index in range(len(marks)) if index not in owners], int)
        if not candidates or not len(free):
            return []
        known = marks_of(candidates)
        apart = distances(known, marks[free], moved_by)
        if any(long_hidden := [track.hidden_s > LONG_HIDDEN_S for track in candidates]):
            apart[np.array(long_hidden)[:, None] & ~same_hues(known, marks[free])] = np.inf
        pairs = nearest_pairs(apart, gate)
        owners.update({int(free[index]): candidates[number] for number, index in pairs})
        return [candidates[number] for number, _ in pairs]

    fixed = [track for track in tracks if track.fixed]
    riding = [track for track in tracks if not track.fixed]
    claim(fixed, 0, STANDING_GATE)
    # A flash must not take the box of a fruit that comes out of hiding beside it.
    carried = claim([track for track in riding if track.confirmed], shift, GATE)
    carried += claim(riding, shift, GATE)
    carried += claim([track for track in riding if track.has_left], shift, GATE_AFTER_LEAVING)
    # A stuck fruit may come free.
    for track in carried + claim(fixed, shift, GATE):
        if np.hypot(*shift) > STANDING_GATE * track.diameter_px:
            track.frames_left_behind = 0
    if len(owners) < len(marks):
        _claim_parts(
            owners, [track for track in riding if track.confirmed], boxes_xyxy, marks, shift
        )
        _claim_emerging(owners, riding, marks, shift, size_wh)
    for track in claim([track for track in riding if track.seen_now], 0, STANDING_GATE):
        track.frames_left_behind += 1
    sizes = areas(boxes_xyxy)
    return dict(sorted(owners.items(), key=lambda owned: -sizes[owned[0]]))


def parts_of(tracks: Sequence[Track], boxes_xyxy: Floats, marks: Marks, shift: Floats) -> Mask:
    """For each track and each box, whether that is what still shows of the track's fruit."""
    centres = np.reshape([track.centre_xy for track in tracks], (-1, 2)) + shift
    whole_wh = np.reshape([track.whole_wh for track in tracks], (-1, 2))
    longest = whole_wh.max(axis=1, keepdims=True, initial=0)
    # One that is new, or long and narrow, may itself be known only by a sliver.
    vague = np.array([[not track.has_moved] for track in tracks], bool).reshape(-1, 1)
    vague |= longest > VAGUE_SKEW * whole_wh.min(axis=1, keepdims=True, initial=np.inf)
    whole_wh = np.where(vague, longest, whole_wh)
    reach = whole_wh / 2 + longest * PLAY
    # A sliver seems to move slower than the belt, so its fruit is further on.
    onwards = np.sign(shift) * (np.abs(shift) > np.abs(shift[::-1])) * vague * longest * VAGUE_LEAD
    expected = np.hstack(
        [centres - reach + np.minimum(onwards, 0), centres + reach + np.maximum(onwards, 0)]
    )
    inside = overlaps(expected, boxes_xyxy) >= PART_INSIDE * areas(boxes_xyxy)
    # The picture's edge explains a small box by itself.
    inside &= np.array([track.half_hidden for track in tracks], bool)[:, None] | ~marks.cut_off
    return inside & shows_part(boxes_xyxy[:, 2:] - boxes_xyxy[:, :2], whole_wh[:, None])


def _claim_parts(
    owners: dict[int, Track], tracks: list[Track], boxes_xyxy: Floats, marks: Marks, shift: Floats
) -> None:
    """A sliver's middle lies far from its fruit's, and a fruit may show on both sides of a bar."""
    parts = parts_of(tracks, boxes_xyxy, marks, shift)
    for number, index in np.argwhere(parts).tolist():
        if all(parts[number, own] for own, track in owners.items() if track is tracks[number]):
            owners.setdefault(index, tracks[number])


def _claim_emerging(
    owners: dict[int, Track], tracks: list[Track], marks: Marks, shift: Floats, size_wh: Floats
) -> None:
    """What appears in mid-picture, in the lane of a hidden fruit that is due about there, is it."""
    covered = [t for t in tracks if t.is_covered and t.has_moved and t not in owners.values()]
    known, was_at_xy = marks_of(covered), marks.centres_xy - shift
    inside = np.minimum(was_at_xy, size_wh - was_at_xy)[:, along := int(np.abs(shift).argmax())]
    aside_px = np.abs(known.centres_xy[:, None] - marks.centres_xy)[..., 1 - along]
    diameters_px = known.diameters_px[:, None]
    fits = same_hues(known, marks) & (aside_px < GATE * diameters_px) & (inside > diameters_px)
    fits &= marks.diameters_px < MAX_GROWTH * diameters_px
    fits[:, list(owners)] = False
    apart = np.where(fits, distances(known, marks, shift), np.inf)
    owners.update({index: covered[n] for n, index in nearest_pairs(apart, GATE_AFTER_COVER)})
