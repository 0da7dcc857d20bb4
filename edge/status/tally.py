"""What a run has counted so far."""

from __future__ import annotations

import threading
import time
from collections import Counter, deque

from edge.types import Frame

RATE_WINDOW_S = 3
KEPT_DELAYS = 5000


class Tally:
    def __init__(self) -> None:
        self.by_outlet: Counter[str] = Counter()
        self._counting = threading.Lock()
        self.frames = self.searches = 0
        self.first_frame_s = 0.0
        # From a fruit's last frame to its decision, of the latest fruit.
        self._delays_s: deque[float] = deque(maxlen=KEPT_DELAYS)
        # For each recent frame: the monotonic clock, the frame's own, and the fruit so far.
        self._recent: deque[tuple[float, float, int]] = deque()

    def note_fruit(self, outlet: str, delay_s: float | None) -> None:
        """Counts a fruit, from any thread. The counts are replaced, so a reader needs no lock."""
        with self._counting:
            self.by_outlet = self.by_outlet + Counter([outlet])
            self._delays_s.extend([] if delay_s is None else [delay_s])

    def note_frame(self, frame: Frame, *, searched: bool) -> None:
        with self._counting:
            self.first_frame_s = self.first_frame_s or time.monotonic()
            self.frames, self.searches = self.frames + 1, self.searches + searched
            self._recent.append((time.monotonic(), frame.time_s, self.by_outlet.total()))
            while frame.time_s - self._recent[0][1] > RATE_WINDOW_S:
                self._recent.popleft()

    def rates(self) -> tuple[float, float]:
        """Frames graded a second, and fruit a second of the belt's time."""
        with self._counting:
            if not self._recent or time.monotonic() - self._recent[-1][0] > RATE_WINDOW_S:
                return 0, 0
            first, last, frames = self._recent[0], self._recent[-1], len(self._recent) - 1
        wall_s, belt_s, fruit = (after - before for before, after in zip(first, last, strict=True))
        return frames / max(wall_s, 1e-3), fruit / max(belt_s, 1)

    def delay_s(self, quantile: float) -> float:
        with self._counting:
            delays_s = sorted(self._delays_s)
        return delays_s[min(int(quantile * len(delays_s)), len(delays_s) - 1)] if delays_s else 0
