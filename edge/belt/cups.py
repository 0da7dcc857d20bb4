"""Which cup each fruit lies in."""

from __future__ import annotations

import cmath
import math
from collections import Counter, deque
from collections.abc import Iterable

from edge.settings.sorter import EncoderConfig

# Further than this share of a cup from its middle, a fruit could be in either of two.
MAX_OFF_CENTRE = 0.4
KEPT_DOUBLES, LATEST_FRUIT = 256, 12
MAX_USUAL_OFF_CENTRE = 0.2


class Cups:
    """Takes each fruit as its lane and its count, which has never wrapped."""

    def __init__(self, config: EncoderConfig, counts_a_cup: int) -> None:
        self._config, self._counts_a_cup = config, counts_a_cup
        self._pitch_mm = counts_a_cup * (config.mm_a_count or 0)
        self._doubled: deque[tuple[int, int]] = deque(maxlen=KEPT_DOUBLES)
        self._phases: deque[complex] = deque(maxlen=LATEST_FRUIT)

    def note_picture(self, fruit: Iterable[tuple[int, float]]) -> None:
        """A cup's first fruit is decided before its second, so both are noted while in view."""
        filled = Counter((lane, math.floor(self._cups(count))) for lane, count in fruit)
        self._doubled.extend(c for c, n in filled.items() if n > 1 and c not in self._doubled)

    def cup_of(self, lane: int, count: float) -> tuple[int, bool]:
        """Its cup as the PLC numbers it, and whether it lies squarely and alone in that."""
        cup, within = divmod(self._cups(count), 1)
        self._phases.append(cmath.exp(2j * math.pi * (within - 0.5)))
        alone = (lane, int(cup)) not in self._doubled and abs(within - 0.5) < MAX_OFF_CENTRE
        return int(cup) % (self._config.span // self._counts_a_cup) + self._config.lowest, alone

    @property
    def better_shift_mm(self) -> int | None:
        """The `cup_shift_mm` that would centre the fruit, if it lies well off its cups' middles."""
        off_centre = cmath.phase(sum(self._phases)) / (2 * math.pi)
        if len(self._phases) < LATEST_FRUIT or abs(off_centre) < MAX_USUAL_OFF_CENTRE:
            return None
        return 5 * round((self._config.cup_shift_mm + off_centre * self._pitch_mm) / 5)

    def _cups(self, count: float) -> float:
        counts = count - self._config.lowest
        return counts / self._counts_a_cup - self._config.cup_shift_mm / self._pitch_mm
