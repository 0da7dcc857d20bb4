"""Finds how far the belt moved between two frames, from the fruit on it.

Boxes need not overlap from frame to frame. Every pair of an old and a new fruit proposes a
shift, and the shift that explains the whole pattern wins.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edge.belt.marks import Marks, likeness, visibility
from edge.settings.cameras import DIRECTIONS_XY
from edge.settings.config import BeltConfig
from edge.types import Floats, Mask

# Lengths are in fruit diameters.
SAME_SHIFT = 0.4
REACH_OVER_RATED = 2.2
OVERSPEED_OVER_RATED = 1.35
MIN_FIT = 0.22
TIED_FIT = 0.12
FRAMES_TO_BELIEVE = 3

AMBIGUOUS = "The belt's motion is ambiguous: look-alike fruit lie under two steps apart."
LOST = "Fruit cannot be followed from frame to frame."
OVERSPEED = "The belt is faster than belt.max_step_diameters."
OVERLOAD = "So many frames are dropped that fruit moves too far between the others."


@dataclass(frozen=True)
class _Step:
    """What is known of one step before it is measured."""

    expected_xy: Floats
    diameter_px: float
    rated_px: float
    size_wh: Floats


def _lengths(vectors_xy: Floats) -> Floats:
    return np.asarray(np.hypot(vectors_xy[..., 0], vectors_xy[..., 1]))


def _candidates(old: Marks, new: Marks, step: _Step) -> tuple[Floats, Floats, Floats]:
    """Shifts in pixels; for each, the sightings that it explains and those that it has to."""
    offsets = new.centres_xy - old.centres_xy[:, None]
    reach_px = max(REACH_OVER_RATED * step.rated_px, step.diameter_px)
    near_expected = _lengths(offsets - step.expected_xy) <= step.diameter_px
    olds, news = np.nonzero((_lengths(offsets) <= reach_px) | near_expected)
    offsets = offsets[olds, news]
    old_seen = visibility(old.centres_xy, old.diameters_px, step.size_wh)
    new_seen = visibility(new.centres_xy, new.diameters_px, step.size_wh)
    votes = np.minimum(old_seen[olds], new_seen[news]) * (1 + likeness(old[olds], new[news])) / 2

    offsets_x, offsets_y = (offsets.T / step.diameter_px).astype(np.float32)

    def closeness(shifts: Floats) -> Floats:
        x, y = (shifts.T[..., None] / step.diameter_px).astype(np.float32)
        # Capped, since numbers too small for a float cost many times as much.
        squared = np.minimum(np.square(x - offsets_x) + np.square(y - offsets_y), 5)
        # The wide term forgives rolling; the narrow one tells a fruit from its look-alike.
        return np.asarray(
            0.6 * np.exp(-squared / 0.125) + 0.4 * np.exp(-np.minimum(squared / 0.008, 40))
        )

    cells = np.round(offsets / (0.2 * step.diameter_px)) @ (1, 1j)
    pull = closeness(offsets[np.unique(cells, return_index=True)[1]]) * (votes + 1e-6)
    shifts = pull @ offsets / pull.sum(axis=1, keepdims=True)
    # Only fruit that would be in both frames count, or a shift would gain by where the edges are.
    stay = visibility(old.centres_xy + shifts[:, None], old.diameters_px, step.size_wh)
    came = visibility(new.centres_xy - shifts[:, None], new.diameters_px, step.size_wh)
    to_explain = np.minimum(stay, old_seen).sum(axis=1) + np.minimum(came, new_seen).sum(axis=1)
    return shifts, 2 * closeness(shifts) @ votes, to_explain


class BeltMotion:
    def __init__(self, config: BeltConfig) -> None:
        self._rated_step = config.max_step_diameters
        self._configured_xy = DIRECTIONS_XY.get(config.direction)
        self._velocity = np.zeros(2)  # pixels a frame
        self._travel = np.zeros(2)
        self._clear_frames = self._lost_frames = self._fast_frames = 0
        self._ambiguous = self._dropping = self._has_run = False
        self._note_direction()

    @property
    def alarm(self) -> str | None:
        if self._ambiguous:
            return AMBIGUOUS
        if self._lost_frames >= FRAMES_TO_BELIEVE:
            return LOST
        if self._fast_frames >= FRAMES_TO_BELIEVE:
            return OVERLOAD if self._dropping else OVERSPEED
        return None

    @property
    def forward_xy(self) -> Floats:
        """The way that the belt has mostly moved of late, unless it is configured."""
        return self._travel if self._configured_xy is None else np.array(self._configured_xy)

    @property
    def has_run(self) -> bool:
        """Far enough for its axis to be known."""
        return self._configured_xy is not None or self._has_run

    def restore(self, forward_xy: Floats) -> None:
        self._travel = forward_xy
        self._note_direction()

    def _note_direction(self) -> None:
        self.axis = int(np.abs(self.forward_xy).argmax())
        self.forward_sign = float(np.sign(self.forward_xy[self.axis]))

    @property
    def locked(self) -> bool:
        return self._clear_frames >= FRAMES_TO_BELIEVE

    def forget_speed(self) -> None:
        self._velocity, self._clear_frames = np.zeros(2), 0

    def foretell(self, shift_xy: Floats, frames: int) -> None:
        self._velocity = shift_xy / frames

    def expected(self, frames: int) -> Floats:
        return self._velocity * frames

    def measure(
        self, old: Marks, new: Marks, frames: int, skipped: int, size_wh: Floats
    ) -> Floats | None:
        """The belt's movement in pixels over so many frames, if the fruit shows it.

        Over frames that were skipped on purpose, and not dropped, the travel is already known.
        """
        expected = self.expected(frames)
        if not len(old) and not len(new):
            self._ambiguous, self._lost_frames, self._fast_frames = False, 0, 0
        if not len(old) or not len(new):
            return None
        diameter_px = float(np.median(np.concatenate([old.diameters_px, new.diameters_px])))
        rated_px, steps = self._rated_step * diameter_px, max(1, frames - skipped)
        known_px = float(_lengths(expected)) if skipped else 0
        step = _Step(expected, diameter_px, max(rated_px * steps, known_px), size_wh)
        shifts, explained, to_explain = _candidates(old, new, step)
        fits = explained / (to_explain + 0.3 + self._surprise(shifts, step))
        if fits.max(initial=0) < MIN_FIT:
            # One fruit leaving as another comes is no mystery; one vanishing in full view is.
            if visibility(old.centres_xy + expected, old.diameters_px, size_wh).max() == 1:
                self._lost_frames += 1
            if self._lost_frames >= FRAMES_TO_BELIEVE:
                self._clear_frames = 0
            return None
        best_first = np.argsort(-fits)
        shift = self._choose(shifts[best_first[fits[best_first] >= fits.max() - TIED_FIT]], step)
        # Small changes are mostly the boxes' jitter.
        steady = _lengths(shift - expected) < 0.25 * diameter_px
        self._velocity = (expected + (shift - expected) * (0.3 if steady else 1)) / frames
        self._lost_frames = 0
        self._travel = np.clip(self._travel + shift, -4 * size_wh, 4 * size_wh)
        self._note_direction()
        self._has_run |= bool(_lengths(self._travel) > diameter_px)
        too_fast = _lengths(shift) / (skipped + 1) > OVERSPEED_OVER_RATED * rated_px
        self._dropping = steps > 1
        self._fast_frames = self._fast_frames + 1 if too_fast else 0
        return shift

    def _surprise(self, shifts: Floats, step: _Step) -> Floats:
        """What belts seldom do counts as so many unexplained sightings, which many fruit outvote.

        Otherwise one missed box would let a fruit jump to its neighbour.
        """
        surprise = np.square(np.maximum(_lengths(shifts) - 1.1 * step.rated_px, 0))
        if self.locked:
            surprise += np.square(_lengths(shifts - step.expected_xy))
        if _lengths(self._travel) > 3 * step.diameter_px:
            sideways = self._travel[::-1] * (1, -1) / _lengths(self._travel)
            surprise += 4 * np.square(shifts @ sideways)
        return np.asarray(1.4 * surprise / step.diameter_px**2)

    def _choose(self, tied: Floats, step: _Step) -> Floats:
        """Evenly spaced look-alikes fit several shifts. `tied` holds them, best fit first."""

        def near(shift: Floats) -> Mask:
            return _lengths(tied - shift) < SAME_SHIFT * step.diameter_px

        if self.locked and near(step.expected_xy).any():
            return np.asarray(tied[near(step.expected_xy)][0])
        if not self.locked and self._configured_xy is not None:
            not_backward = tied @ self._configured_xy > -0.1 * step.diameter_px
            tied = tied[not_backward] if not_backward.any() else tied
        lengths = _lengths(tied)
        chosen = near(tied[lengths.argmin()])
        if (lengths[~chosen] > max(step.rated_px, lengths.min()) * 1.04).all():
            self._clear_frames += 1
            self._ambiguous &= not self.locked
        else:
            self._clear_frames, self._ambiguous = 0, True
            # Holding to the last guess at least keeps the count near the truth.
            chosen = near(step.expected_xy) if near(step.expected_xy).any() else chosen
        return np.asarray(tied[chosen][0])
