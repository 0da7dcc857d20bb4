"""A lot's counts, for its report and for the console alike."""

from __future__ import annotations

import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.reports.replay import coded
from edge.store.records import Records, Row
from edge.types import NOT_LOOKED_AT, RECHECK, Table

BAND_MM = 5
# The grade that a fruit is counted under.
SHOWN_GRADE = "iif(damaged, counted_as, grade)"


class Group(NamedTuple):
    """What a number of fruit have in common."""

    outlet: str
    packed_class: str | None
    size: str | None
    cull: str | None
    variety: str
    doubts: str
    counted_as: str
    grade: str
    whole_mm: int | None


@dataclass
class Amount:
    fruit: int = 0
    weighed: int = 0
    grams: float = 0

    def add(self, other: Amount) -> None:
        self.fruit += other.fruit
        self.weighed += other.weighed
        self.grams += other.grams

    def within(self, whole: Amount) -> Row:
        """Its figures. Fruit that was not weighed is taken to be of the whole's mean weight."""
        figures: Row = {"fruit": self.fruit, "share": round(self.fruit / max(1, whole.fruit), 4)}
        if not whole.grams:
            return figures | {"kg": None, "weight_share": None}
        mean = whole.grams / whole.weighed
        grams = self.grams + (self.fruit - self.weighed) * mean
        share = round(grams / (mean * whole.fruit), 4)
        return figures | {"kg": round(grams / 1000, 2), "weight_share": share}


class LotCounts:
    def __init__(self, lot: Row) -> None:
        self.lot, self._last_fruit, self.whole = lot, 0, Amount()
        self.outlets, self.grades, self.classes = Counter[str](), Counter[str](), Counter[str]()
        self.varieties, self.doubts = Counter[str](), Counter[str]()
        self.unsure = self.missed = 0
        # For each class, the sum of what its fruit's grades fall short of certainty.
        self.own_doubt: dict[str, float] = defaultdict(float)
        # For each grade, the bundle's that it counts as.
        self.counted_as: dict[str, str] = {}
        self._sizes: dict[str | None, Counter[str]] = defaultdict(Counter)
        self._least_mm: dict[str | None, float] = defaultdict(lambda: math.inf)
        self._culls: dict[str, Amount] = defaultdict(Amount)
        # By class, outlet and size.
        self._packed: dict[tuple[str | None, str], dict[str | None, Amount]] = {}

    def update(self, records: Records) -> None:
        """Adds the fruit that has been recorded since the last call, as it was sorted."""
        query = f"""SELECT max(id), count(*), count(weight_g), total(weight_g),
                sum(1 - grade_confidence), outlet, class, size, cull, variety, doubts, counted_as,
                {SHOWN_GRADE}, CAST(diameter_mm AS INTEGER)
            FROM fruit WHERE lot = ? AND id > ? GROUP BY 6, 7, 8, 9, 10, 11, 12, 13, 14"""
        for row in records.all_tuples(query, self.lot["id"], self._last_fruit):
            self._last_fruit = max(self._last_fruit, row[0])
            self._add(Group(*row[5:]), Amount(*row[1:4]), row[4])

    def add_replayed(self, fruit: Table) -> None:
        wholes_mm = np.nan_to_num(fruit["diameter_mm"].astype(float), nan=-1).astype(int)
        columns = [fruit[name] for name in ("outlet", "class", *Group._fields[2:-2])]
        columns += [np.where(fruit["damaged"], fruit["counted_as"], fruit["grade"]), wholes_mm]
        keys = np.fromiter(zip(*(column.tolist() for column in columns), strict=True), object)
        groups, numbers = coded(keys)
        weights_g, doubt = (
            fruit["weight_g"].astype(float),
            1 - fruit["grade_confidence"].astype(float),
        )
        added = (None, np.isfinite(weights_g), np.nan_to_num(weights_g), doubt)
        sums = (np.bincount(numbers, each).tolist() for each in added)
        for (*labels, mm), count, weighed, grams, own_doubt in zip(groups, *sums, strict=True):
            group = Group._make([*labels, None if mm < 0 else mm])
            self._add(group, Amount(count, int(weighed), grams), own_doubt)

    def by_size(self) -> list[tuple[str | None, Counter[str]]]:
        """The grades of each size, from the smallest up to the fruit that was not measured."""
        return sorted(self._sizes.items(), key=lambda sized: self._least_mm[sized[0]])

    def pack_out(self, order: list[str]) -> list[Row]:
        """The classes in their given order and then the other outlets, each with its sizes."""
        parts, sizes = [], [size for size, _ in self.by_size()]
        for (packed_class, outlet), by_size in self._packed.items():
            total = Amount()
            for amount in by_size.values():
                total.add(amount)
            sized = [{"size": s} | by_size[s].within(self.whole) for s in sizes if s in by_size]
            named = {"class": packed_class, "outlet": outlet}
            parts.append(named | total.within(self.whole) | {"sizes": sized})
        places = {name: place for place, name in enumerate([*order, None])}
        return sorted(
            parts,
            key=lambda one: (
                one["outlet"] == RECHECK,
                places.get(one["class"], 0),
                -one["fruit"],
                one["outlet"],
            ),
        )

    def culls(self) -> list[Row]:
        culls = [{"reason": why} | one.within(self.whole) for why, one in self._culls.items()]
        return sorted(culls, key=lambda one: -one["fruit"])

    def _add(self, group: Group, amount: Amount, own_doubt: float) -> None:
        count, doubts = amount.fruit, json.loads(group.doubts)
        self.whole.add(amount)
        self.outlets[group.outlet] += count
        if group.packed_class:
            self.classes[group.packed_class] += count
            self.own_doubt[group.packed_class] += own_doubt
        if group.cull:
            self._culls[group.cull].add(amount)
        self.doubts.update(dict.fromkeys(doubts, count))
        if group.outlet != RECHECK:
            self.varieties[group.variety] += count
        elif NOT_LOOKED_AT.intersection(doubts):
            self.missed += count
        else:
            self.unsure += count
        self.counted_as[group.grade] = group.counted_as
        grade, size = RECHECK if group.outlet == RECHECK else group.grade, group.size
        self.grades[grade] += count
        if group.whole_mm is not None:
            from_mm = group.whole_mm // BAND_MM * BAND_MM
            size = size or f"{from_mm}-{from_mm + BAND_MM} mm"
            self._least_mm[size] = min(self._least_mm[size], group.whole_mm)
        self._sizes[size][grade] += count
        by_size = self._packed.setdefault((group.packed_class, group.outlet), defaultdict(Amount))
        by_size[size].add(amount)
