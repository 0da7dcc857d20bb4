"""What may be assumed of the belt over a time in which no picture came."""

from __future__ import annotations

import math
from dataclasses import dataclass

# Over so short a time a belt keeps its speed, near enough.
SHORT_GAP_S = 1
# In lengths of the picture: how far a belt may seem to go back, and on from one video to the next.
MAX_BACKLASH, MAX_CUT = 0.03, 0.15


@dataclass(frozen=True)
class Gap:
    """Travel is in pixels along the picture's axis, and a step is that of one frame."""

    # Infinite: it lies between two runs.
    seconds: float
    frame_s: float
    length_px: int
    # The pictures before and after it look alike, and the belt is not merely empty.
    is_still: bool
    between_recordings: bool = False

    @property
    def is_short(self) -> bool:
        return self.seconds <= SHORT_GAP_S

    def likely_px(self, step_px: float) -> list[float]:
        """The belt ran on. Or, over a short gap, frames were only held up, or the belt stopped."""
        ran_on_px = step_px * self.seconds / self.frame_s if math.isfinite(self.seconds) else 0
        return [ran_on_px, step_px, 0] if self.is_short else [ran_on_px]

    def travel_px(self, seen_px: float | None, step_px: float, forward_sign: float) -> float | None:
        """The travel to go by, given what the fruit's pattern has shown. None: it is not known."""
        if self.is_still:
            return 0
        if seen_px is None:
            ran_on_px = self.likely_px(step_px)[0]
            return ran_on_px if self.is_short and abs(ran_on_px) < self.length_px else None
        onwards = seen_px * forward_sign / self.length_px
        most = MAX_CUT if self.between_recordings else math.inf
        return seen_px if math.isfinite(self.seconds) or -MAX_BACKLASH < onwards < most else None
