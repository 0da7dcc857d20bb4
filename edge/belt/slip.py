"""Compares two measures of the belt's travel, a stretch at a time."""

from __future__ import annotations

import math
from collections import deque
from statistics import median

# In lengths of the picture. Over less, the boxes' jitter would pass for slip.
STRETCH = 0.25
KEPT_RATIOS, RATIOS_OF_A_SLIP = 9, 3
DEAD_BELOW = 0.3
# The feed stops on a fault, so no fruit could show that it is mended.
FAULT_HOLD_S = 10

DEAD = "The encoder stands while the belt runs."
SLIPS = "The encoder and the picture disagree about the belt's travel."


class TravelRatio:
    """How far some gauge says that the belt runs, for each length that a picture shows it to."""

    def __init__(self) -> None:
        self.latest: deque[float] = deque(maxlen=KEPT_RATIOS)
        self._last: tuple[float, float] | None = None
        self._gauged = self._pictured = 0.0

    def note(self, gauged: float, pictured: float) -> bool:
        """Returns whether that has completed a stretch."""
        last, self._last = self._last or (gauged, pictured), (gauged, pictured)
        self._gauged += gauged - last[0]
        self._pictured += pictured - last[1]
        if max(abs(self._gauged), abs(self._pictured)) < STRETCH:
            return False
        self.latest.append(self._gauged / (self._pictured or 1e-9))
        self._gauged = self._pictured = 0
        return True

    def pause(self) -> None:
        """The travel from here to the next note is left out."""
        self._last = None


class SlipWatch:
    """`count_length` is one count of the encoder, in lengths of the picture."""

    def __init__(self, max_slip: float, count_length: float) -> None:
        self.ratio, self._allowed = TravelRatio(), max_slip
        self._can_tell_death = count_length < STRETCH * (1 - DEAD_BELOW)
        self._fault, self._until_s = "", -math.inf

    def note(self, counted: float, pictured: float, time_s: float) -> None:
        if not self.ratio.note(counted, pictured):
            return
        latest = list(self.ratio.latest)[-RATIOS_OF_A_SLIP:]
        slips = len(latest) == RATIOS_OF_A_SLIP and abs(median(latest) - 1) > self._allowed
        is_dead = abs(latest[-1]) < DEAD_BELOW and (self._can_tell_death or slips)
        self._fault = DEAD if is_dead else SLIPS if slips else ""
        self._until_s = time_s + FAULT_HOLD_S

    def fault(self, time_s: float) -> str | None:
        return self._fault if self._fault and time_s < self._until_s else None
