"""A lot's counts, for its report and for the console alike."""

from __future__ import annotations

import json
import math
from collections import Counter, defaultdict

from edge.decision.recipe import sort
from edge.kinds import near_relatives
from edge.recipes import Recipe
from edge.store.records import Records, Row
from edge.types import NOT_LOOKED_AT, RECHECK, Measured, Sorting

# What `replayed` takes, in its order.
MEASURED = "variety, kind, grade, counted_as, ripeness, damage, diameter_mm, doubts"


def replayed(lot: Row, replay: Recipe | None, *measured: object) -> tuple[Sorting, list[str]]:
    """A stored fruit's sorting and doubts, under its lot's recipe or under another."""
    doubts = [doubt for doubt in json.loads(str(measured[-1])) if doubt != "size_unknown"]
    if replay and replay.kind and measured[1] not in (None, *near_relatives(replay.kind)):
        doubts = list(dict.fromkeys([*doubts, "foreign"]))
    sorting = sort(replay or lot["recipe"], Measured(*measured[:-1], bool(doubts)))  # type: ignore[arg-type, call-arg]
    return sorting, ["size_unknown"] if sorting.size_unknown else doubts


def size_band(diameter_mm: float | None) -> str | None:
    """A band of 5 mm, for fruit that has no size code."""
    return (
        None
        if diameter_mm is None
        else f"{diameter_mm // 5 * 5:.0f}-{diameter_mm // 5 * 5 + 5:.0f} mm"
    )


class LotCounts:
    """A lot's counts as it was sorted, or as the recipe `replay` would have sorted it."""

    def __init__(self, lot: Row, replay: Recipe | None = None) -> None:
        self.lot, self._replay, self._last_fruit = lot, replay, 0
        self.outlets, self.grades, self.classes = Counter[str](), Counter[str](), Counter[str]()
        self.varieties, self.doubts = Counter[str](), Counter[str]()
        self.unsure = self.missed = 0
        # For each class, the sum of what its fruit's grades fall short of certainty.
        self.own_doubt: dict[str, float] = defaultdict(float)
        self._sizes: dict[str | None, Counter[str]] = defaultdict(Counter)
        self._least_mm: dict[str | None, float] = defaultdict(lambda: math.inf)

    def update(self, records: Records) -> None:
        """Adds the fruit that has been recorded since the last call."""
        # Fruit that measured alike sorts alike, so a large lot costs one pass and few calls.
        query = f"""SELECT count(*), max(id), sum(1 - grade_confidence), {MEASURED} FROM fruit
            WHERE lot = ? AND id > ? GROUP BY {MEASURED}"""
        groups = list(records.tuples(query, self.lot["id"], self._last_fruit))
        for count, last, own_doubt, *measured in groups:
            self._last_fruit = max(self._last_fruit, last)
            sorting, doubts = replayed(self.lot, self._replay, *measured)
            variety, _, _, grade, *_, diameter_mm, _ = measured
            self.outlets[sorting.outlet] += count
            self.doubts.update(dict.fromkeys(doubts, count))
            if sorting.packed_class:
                self.classes[sorting.packed_class] += count
                self.own_doubt[sorting.packed_class] += own_doubt
            if sorting.outlet != RECHECK:
                self.varieties[variety] += count
            elif NOT_LOOKED_AT.intersection(doubts):
                self.missed += count
            else:
                self.unsure += count
            grade = RECHECK if sorting.outlet == RECHECK else grade
            self.grades[grade] += count
            size = sorting.size or size_band(diameter_mm)
            self._sizes[size][grade] += count
            self._least_mm[size] = min(self._least_mm[size], diameter_mm or math.inf)

    def by_size(self) -> list[tuple[str | None, Counter[str]]]:
        """The grades of each size, from the smallest up to the fruit that was not measured."""
        return sorted(self._sizes.items(), key=lambda sized: self._least_mm[sized[0]])
