"""The open lot's counts, kept up from the records by reading only what is new."""

from __future__ import annotations

import json
import threading
from collections import Counter, defaultdict
from collections.abc import Sequence

from edge.reports.figures import size_band
from edge.store.records import Records, Row
from edge.types import NOT_LOOKED_AT, RECHECK


class LotShares:
    def __init__(self, grades: Sequence[str]) -> None:
        self._grades, self._lock = (*grades, RECHECK), threading.Lock()
        self._lot = self._last_fruit = 0
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._least_mm: dict[str, float] = {}

    def of(self, records: Records, lot: int) -> Row:
        with self._lock:
            if lot != self._lot:
                self._lot, self._last_fruit = lot, 0
                self._counts.clear()
                self._least_mm.clear()
            self._add_new(records)
            counts, sizes = self._counts, sorted(self._least_mm, key=self._least_mm.__getitem__)
            return {
                "fruit": counts["grades"].total(),
                "grades": dict.fromkeys(self._grades, 0) | counts["grades"],
                "sizes": [[size, counts["sizes"][size]] for size in sizes],
                "unsure": counts["recheck"]["unsure"],
                "missed": counts["recheck"]["missed"],
            }

    def _add_new(self, records: Records) -> None:
        query = """SELECT count(*), max(id), min(diameter_mm), iif(outlet = ?3, ?3, counted_as),
            doubts, size FROM fruit WHERE lot = ?1 AND id > ?2
            GROUP BY 4, 5, 6, CAST(diameter_mm / 5 AS INTEGER)"""
        groups = list(records.tuples(query, self._lot, self._last_fruit, RECHECK))
        for count, last, diameter_mm, grade, doubts, code in groups:
            self._last_fruit = max(self._last_fruit, last)
            self._counts["grades"][grade] += count
            if grade == RECHECK:
                missed = NOT_LOOKED_AT.intersection(json.loads(doubts))
                self._counts["recheck"]["missed" if missed else "unsure"] += count
            if size := code or size_band(diameter_mm):
                self._counts["sizes"][size] += count
                self._least_mm[size] = min(self._least_mm.get(size, diameter_mm), diameter_mm)
