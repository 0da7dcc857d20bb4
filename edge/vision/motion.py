"""Finds how far the belt moved between two frames, from the fruit on it.

Boxes need not overlap from frame to frame. Every pair of an old and a new fruit proposes a
shift, and the shift that explains the whole pattern wins.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edge.config import DIRECTIONS_XY, BeltConfig
from edge.types import Floats, Mask

# All lengths here are in fruit diameters.
SAME_SHIFT = 0.4
REACH_OVER_RATED = 2.2
OVERSPEED_OVER_RATED = 1.35
MIN_FIT = 0.22
TIED_FIT = 0.12
FRAMES_TO_BELIEVE = 3


@dataclass(frozen=True)
class Marks:
    """Fruit as the tracker knows them."""

    centres_xy: Floats
    diameters_px: Floats
    colours_bgr: Floats
    cut_off: Mask

    def __len__(self) -> int:
        return len(self.diameters_px)

    def __getitem__(self, chosen: Mask) -> Marks:
        return Marks(*(column[chosen] for column in vars(self).values()))


def visibility(centres_xy: Floats, diameters_px: Floats | float, size_wh: Floats) -> Floats:
    """How surely a fruit there is detected: 1 inside the picture, falling to 0 past its edge."""
    inside_px = np.minimum(centres_xy, size_wh - centres_xy).min(axis=-1)
    return np.asarray(np.clip(0.35 + 1.5 * inside_px / diameters_px, 0, 1))


def _likeness(old: Marks, new: Marks, olds: Floats, news: Floats) -> Floats:
    size = np.log(old.diameters_px[olds] / new.diameters_px[news]) / 0.1
    colour = np.linalg.norm(old.colours_bgr[olds] - new.colours_bgr[news], axis=1) / 14
    return np.where(old.cut_off[olds] | new.cut_off[news], 0.7, np.exp(-(size**2 + colour**2) / 2))


def _rated_shifts(
    old: Marks, new: Marks, within_reach: Mask, diameter_px: float, size_wh: Floats
) -> tuple[Floats, Floats]:
    """Candidate shifts in pixels, each with the share of the fruit that it explains."""
    olds, news = np.nonzero(within_reach)
    offsets = new.centres_xy[news] - old.centres_xy[olds]
    old_seen = visibility(old.centres_xy, old.diameters_px, size_wh)
    new_seen = visibility(new.centres_xy, new.diameters_px, size_wh)
    votes = np.minimum(old_seen[olds], new_seen[news]) * (1 + _likeness(old, new, olds, news)) / 2

    def closeness(shifts: Floats) -> Floats:
        squared = (np.square((shifts[:, None] - offsets) / diameter_px)).sum(axis=2)
        # The wide term forgives rolling; the narrow one tells a fruit from its look-alike.
        return np.asarray(0.6 * np.exp(-squared / 0.125) + 0.4 * np.exp(-squared / 0.008))

    cells = np.round(offsets / (0.2 * diameter_px)) @ (1, 1j)
    pull = closeness(offsets[np.unique(cells, return_index=True)[1]]) * (votes + 1e-6)
    shifts = pull @ offsets / pull.sum(axis=1, keepdims=True)
    # Only fruit that would be in both frames count, or a shift would gain by where the edges are.
    stay = visibility(old.centres_xy + shifts[:, None], old.diameters_px, size_wh)
    came = visibility(new.centres_xy - shifts[:, None], new.diameters_px, size_wh)
    to_explain = np.minimum(stay, old_seen).sum(axis=1) + np.minimum(came, new_seen).sum(axis=1)
    return shifts, 2 * closeness(shifts) @ votes / (to_explain + 0.3)


class BeltMotion:
    def __init__(self, config: BeltConfig) -> None:
        self._rated_step = config.max_step_diameters
        self._configured_xy = DIRECTIONS_XY.get(config.direction)
        self._velocity = np.zeros(2)  # pixels a frame
        self._travel = np.zeros(2)
        self._clear_frames = self._lost_frames = self._fast_frames = 0
        self.alarm: str | None = None

    @property
    def forward_xy(self) -> Floats:
        """The way that the belt has mostly moved of late, unless it is configured."""
        return self._travel if self._configured_xy is None else np.array(self._configured_xy)

    def shift(self, old: Marks, new: Marks, frames: int, size_wh: Floats) -> Floats:
        """The belt's movement in pixels over so many frames. Sets `alarm` as it goes."""
        expected = self._velocity * frames
        self.alarm = None
        if not len(old) or not len(new):
            return expected
        diameter_px = float(np.median(np.concatenate([old.diameters_px, new.diameters_px])))
        rated_px = self._rated_step * diameter_px * frames
        offsets = new.centres_xy - old.centres_xy[:, None]
        within_reach = (
            np.linalg.norm(offsets, axis=2) <= max(REACH_OVER_RATED * rated_px, diameter_px)
        ) | (np.linalg.norm(offsets - expected, axis=2) <= diameter_px)
        shifts, fits = np.zeros((1, 2)), np.zeros(1)
        if within_reach.any():
            shifts, fits = _rated_shifts(old, new, within_reach, diameter_px, size_wh)
        if fits.max() < MIN_FIT:
            # One fruit leaving as another comes is no mystery; one vanishing in full view is.
            if visibility(old.centres_xy + expected, old.diameters_px, size_wh).max() == 1:
                self._lost_frames += 1
            if self._lost_frames >= FRAMES_TO_BELIEVE:
                self.alarm = "Fruit cannot be followed from frame to frame."
            return expected
        self._lost_frames = 0
        tied = np.flatnonzero(fits >= fits.max() - TIED_FIT)
        shift = self._choose(shifts[tied[np.argsort(-fits[tied])]], expected, diameter_px, rated_px)
        self._note(shift, frames, rated_px, size_wh)
        return shift

    def _choose(
        self, tied: Floats, expected: Floats, diameter_px: float, rated_px: float
    ) -> Floats:
        """Evenly spaced look-alikes fit several shifts. `tied` holds them, best fit first."""

        def near(shift: Floats) -> Mask:
            return np.asarray(np.linalg.norm(tied - shift, axis=1) < SAME_SHIFT * diameter_px)

        locked = self._clear_frames >= FRAMES_TO_BELIEVE
        if locked and near(expected).any():
            return np.asarray(tied[near(expected)][0])
        if not locked and self._configured_xy is not None:
            not_backward = tied @ self._configured_xy > -0.1 * diameter_px
            tied = tied[not_backward] if not_backward.any() else tied
        lengths = np.linalg.norm(tied, axis=1)
        shortest = near(tied[lengths.argmin()])
        if (lengths[~shortest] > max(rated_px, lengths.min()) * 1.04).all():
            self._clear_frames += 1
            return np.asarray(tied[shortest][0])
        self._clear_frames = 0
        self.alarm = "The belt's motion is ambiguous: look-alike fruit lie under two steps apart."
        # Holding to the last guess at least keeps the count near the truth.
        return np.asarray(tied[near(expected) if near(expected).any() else shortest][0])

    def _note(self, shift: Floats, frames: int, rated_px: float, size_wh: Floats) -> None:
        self._velocity = shift / frames
        self._travel = np.clip(self._travel + shift, -4 * size_wh, 4 * size_wh)
        too_fast = np.linalg.norm(shift) > OVERSPEED_OVER_RATED * rated_px
        self._fast_frames = self._fast_frames + 1 if too_fast else 0
        if self._fast_frames >= FRAMES_TO_BELIEVE:
            self.alarm = "The belt is faster than belt.max_step_diameters."
