"""The sizes of a belt's fruit, which tell the detector how closely to look."""

from __future__ import annotations

from collections.abc import Sequence

from edge.belt.track import Track

# In shares of the picture's long side. Large fruit is few, which leaves the time to look, so often,
# for any that the usual search would never show.
LARGE, LOOK_EVERY, TINY = 0.1, 0.4, 0.02
# From one search to the next, how far the smallest size grows back once no such fruit comes.
REGROWTH = 1.01
SURE_SCORE = 0.3


class FruitSizes:
    def __init__(self) -> None:
        self.usual_px = self._smallest_px = self._looked_at_px = 0.0

    def learn(self, whole: Sequence[Track]) -> None:
        mean_px = sum(track.diameter_px for track in whole) / len(whole)
        self.usual_px = 0.8 * (self.usual_px or mean_px) + 0.2 * mean_px
        # By the long side, which a sliver keeps.
        sure_px = (float(track.whole_wh.max()) for track in whole if track.score >= SURE_SCORE)
        self._smallest_px = min([REGROWTH * self._smallest_px or mean_px, self.usual_px, *sure_px])

    def smallest_to_look_for(self, side_px: int, travel_px: float) -> float:
        is_due = abs(travel_px - self._looked_at_px) >= LOOK_EVERY * side_px
        if not (is_due and self.usual_px >= LARGE * side_px):
            return self._smallest_px
        self._looked_at_px = travel_px
        return min(self._smallest_px, TINY * side_px)
