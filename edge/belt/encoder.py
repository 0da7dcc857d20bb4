"""The belt's position by an encoder's counts, or by the numbers of its cups."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable

import numpy as np

from edge.settings.sorter import EncoderConfig
from edge.types import BeltPosition

# The counts of so long are fitted. Longer damps a PLC's jitter, but hides a sudden stop.
FIT_S, MIN_EDGES, EDGES_FOR_A_CURVE = 0.12, 3, 6
KEPT_EDGES = 4096
SILENT_AFTER_S = 0.5
TELLS_EVERY_S = 0.004


class Encoder:
    """Travel is in lengths of the first picture, and times are monotonic. For any thread."""

    def __init__(self, config: EncoderConfig, view_mm: float) -> None:
        self.config, self.count_length = config, (config.mm_a_count or 0) / view_mm
        # Is called with the time, whenever there is news.
        self.listener: Callable[[float], None] = lambda _: None
        self._lock = threading.Lock()
        # When the count was seen to change, and the belt's travel then, in counts.
        self._edges: deque[tuple[float, float]] = deque(maxlen=KEPT_EDGES)
        self._count: int | None = config.lowest if config.pin else None
        self._heard_s = self._told_s = -math.inf

    def note_count(self, count: int, now_s: float | None = None) -> None:
        """The count may have wrapped round, either way."""
        span, before = self.config.span, count if self._count is None else self._count
        self._note(before + (count - before + span // 2) % span - span // 2, now_s)

    def note_pulse(self, backwards: bool) -> None:
        self._note((self._count or 0) + (-1 if backwards else 1), None)

    def is_silent(self, now_s: float) -> bool:
        """A PLC writes its count while the belt stands too. A pin is then quiet by right."""
        return not self.config.pin and now_s - self._heard_s > SILENT_AFTER_S

    def position(self, at_s: float) -> BeltPosition:
        with self._lock:
            count, heard_s = self._count or 0, at_s if self.config.pin else self._heard_s
            edges, last_s = self._edges_round(at_s), self._edges[-1][0] if self._edges else 0
        counts, speed, change = _fitted(edges, at_s) if len(edges) > 1 else (count + 0.5, 0, 0)
        if at_s >= last_s and (unchanged_s := min(heard_s, at_s) - last_s) > 0:
            # The next count has not come, so the belt cannot be past it.
            then = counts - speed * (at_s - last_s - unchanged_s)
            if unchanged_s * abs(speed) > 1 or not count - 0.5 < then < count + 1.5:
                speed = math.copysign(min(abs(speed), 1 / unchanged_s), speed)
                counts, change = min(max(counts, count), count + 1), 0
        travel, speed, change = (value * self.count_length for value in (counts, speed, change))
        return BeltPosition(at_s, at_s, travel, speed, change)

    def _note(self, count: int, now_s: float | None) -> None:
        now_s = time.monotonic() if now_s is None else now_s
        # On the pictures' clock, or a fruit's count would be off by more the faster the belt ran.
        seen_s = now_s + self.config.picture_lag_ms / 1000
        with self._lock:
            if self._count is not None and (step := count - self._count):
                # One step puts the belt at a count's very edge. After several it is anywhere in it.
                self._edges.append((seen_s, count + {1: 0.0, -1: 1.0}.get(step, 0.5)))
            self._count, self._heard_s = count, seen_s
        if now_s - self._told_s >= TELLS_EVERY_S:
            self._told_s = now_s
            self.listener(now_s)

    def _edges_round(self, at_s: float) -> list[tuple[float, float]]:
        edges: list[tuple[float, float]] = []
        for edge in reversed(self._edges):
            if edge[0] > at_s + FIT_S / 2:
                edges = [edge]
            elif len(edges) >= MIN_EDGES and edge[0] < min(at_s, edges[0][0]) - FIT_S:
                break
            else:
                edges.append(edge)
        return edges[::-1]


def _fitted(edges: list[tuple[float, float]], at_s: float) -> tuple[float, float, float]:
    """The count, its speed and that speed's change, at this time."""
    times_s, counts = (np.array(edges) - (at_s, edges[-1][1])).T
    if np.diff(times_s).max() > FIT_S:
        # Across a standstill or between slow cups, only the two nearest counts tell anything.
        after = min(max(int(np.searchsorted(times_s, 0)), 1), len(edges) - 1)
        times_s, counts = times_s[after - 1 : after + 1], counts[after - 1 : after + 1]
    terms = 3 if len(times_s) >= EDGES_FOR_A_CURVE else 2
    fit = np.linalg.lstsq(np.vander(times_s, terms, increasing=True), counts, None)[0].tolist()
    return edges[-1][1] + fit[0], fit[1], 2 * fit[2] if terms == 3 else 0
