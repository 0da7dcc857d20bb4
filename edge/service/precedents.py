"""The arbiter's verdicts, kept for later fruit of the same lot that looks the same."""

from __future__ import annotations

import threading
from collections import OrderedDict
from dataclasses import dataclass

from edge.language.question import Case
from edge.types import Floats

# As a cosine. A lesson of five photos reaches more than half as far again.
SAME_LOOKS = 0.95
KEPT_CASES = 200


@dataclass
class _Asked:
    lot: int
    looks: Floats
    variety: str | None = None


class Precedents:
    """For any thread."""

    def __init__(self) -> None:
        self._lock, self._asked = threading.Lock(), OrderedDict[str, _Asked]()

    def note_case(self, case: Case, lot: int, looks: Floats) -> None:
        with self._lock:
            self._asked[case.key] = _Asked(lot, looks)
            if len(self._asked) > KEPT_CASES:
                self._asked.popitem(last=False)

    def note_verdict(self, case: str, variety: str | None) -> None:
        with self._lock:
            if case in self._asked:
                self._asked[case].variety = variety

    def settling(self, case: Case, lot: int, looks: Floats) -> tuple[str, str] | None:
        """An earlier case's key and verdict, if all that look like this one were judged alike."""
        with self._lock:
            alike = {
                asked.variety: key
                for key, asked in self._asked.items()
                if asked.variety and asked.lot == lot and asked.looks @ looks >= SAME_LOOKS
            }
        if len(alike) != 1:
            return None
        ((variety, key),) = alike.items()
        return (key, variety) if variety in case.candidates else None
