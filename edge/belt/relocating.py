"""Finds known fruit again when the belt has moved unseen: in a gap, or under something."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edge.belt.marks import Marks, likeness, visibility
from edge.types import Floats

# Lengths are in fruit diameters, and evidence is in fruit that are found again beyond doubt.
SAME_LANE, SAME_PLACE = 0.35, 0.25
ENOUGH_IF_EXPECTED, ENOUGH = 0.6, 2.2
CLEAR_LEAD = 0.6
# A box on a stretch that was seen empty counts against a shift. A missing fruit may be hidden.
UNEXPLAINED_BOX, MISSING_FRUIT = 0.7, 0.25


def relocate(
    known: Marks, found: Marks, axis: int, size_wh: Floats, expected_px: Sequence[float]
) -> float | None:
    """How far the belt has moved along the axis, if the pattern of its fruit tells.

    Evenly spaced look-alikes fit many shifts. The first of `expected_px` that fits then counts.
    """
    offsets = found.centres_xy - known.centres_xy[:, None]
    diameters_px = np.add.outer(known.diameters_px, found.diameters_px) / 2
    olds, news = np.nonzero(np.abs(offsets[..., 1 - axis]) < SAME_LANE * diameters_px)
    if not len(olds):
        return None
    along_px, diameters_px = offsets[olds, news, axis], diameters_px[olds, news]
    same_px = SAME_PLACE * float(np.median(diameters_px))
    tried_px = along_px[np.unique(np.round(2 * along_px / same_px), return_index=True)[1]]
    closeness = np.exp(-np.square((tried_px[:, None] - along_px) / (SAME_PLACE * diameters_px)))
    shifts_px = closeness @ along_px / closeness.sum(axis=1)
    shifts_xy = np.outer(shifts_px, np.eye(2)[axis])[:, None]
    were_in_view = visibility(found.centres_xy - shifts_xy, found.diameters_px, size_wh)
    are_in_view = visibility(known.centres_xy + shifts_xy, known.diameters_px, size_wh)
    paired = closeness.sum(axis=1)
    evidence = closeness @ (0.35 + 0.65 * likeness(known[olds], found[news]))
    evidence -= UNEXPLAINED_BOX * np.maximum(were_in_view.sum(axis=1) - paired, 0)
    evidence -= MISSING_FRUIT * np.maximum(are_in_view.sum(axis=1) - paired, 0)
    tied = evidence > evidence.max() - max(CLEAR_LEAD, 0.2 * evidence.max())
    for one_px in expected_px:
        near = tied & (np.abs(shifts_px - one_px) < 2 * same_px + 0.1 * abs(one_px))
        if evidence[near].max(initial=0) >= ENOUGH_IF_EXPECTED:
            return float(shifts_px[near][evidence[near].argmax()])
    is_clear = evidence.max() >= ENOUGH and np.ptp(shifts_px[tied]) < 3 * same_px
    return float(shifts_px[evidence.argmax()]) if is_clear else None
