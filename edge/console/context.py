"""What the API's handlers work with."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Annotated

from fastapi import Depends, Path, Request

from edge.display.overlay import DOUBT_WORDS
from edge.language.writer import Writer
from edge.reports.counts import LotCounts
from edge.status.station import Station
from edge.store.records import Records, Row, as_announced
from edge.types import RECHECK


class ConsoleContext:
    def __init__(self, station: Station) -> None:
        self.station, self.config, self.state = station, station.config, station.state
        self.manifest = station.grader.manifest
        self._counts: LotCounts | None = None
        self._counting = threading.Lock()
        self._writer: Writer | None = None
        self._opening = threading.Lock()

    @property
    def writer(self) -> Writer:
        """Opened late, so that a missing model costs a report and not the line's start."""
        with self._opening:
            self._writer = self._writer or Writer(self.config.writer, self.state)
            return self._writer

    def shares(self, records: Records, lot: Row) -> Row:
        """The open lot's counts, kept up by reading only the fruit that is new."""
        with self._counting:
            if not self._counts or self._counts.lot["id"] != lot["id"]:
                self._counts = LotCounts(lot)
            counts = self._counts
            counts.update(records)
            return {
                "fruit": counts.grades.total(),
                "grades": dict.fromkeys((*self.manifest.grades, RECHECK), 0) | counts.grades,
                "sizes": [[size, grades.total()] for size, grades in counts.by_size() if size],
                "unsure": counts.unsure,
                "missed": counts.missed,
            }

    def close(self) -> None:
        if self._writer:
            self._writer.close()


async def _context(request: Request) -> ConsoleContext:
    context: ConsoleContext = request.app.state.context
    return context


WithContext = Annotated[ConsoleContext, Depends(_context)]


def _records(context: WithContext) -> Iterator[Records]:
    with closing(Records(context.state)) as records:
        yield records


OpenRecords = Annotated[Records, Depends(_records)]
Number = Annotated[int, Path(ge=1, le=2**62)]


def with_reason(stored: Row) -> Row:
    """A fruit as `run --json` gives it, and in a few words why it went where it did."""
    graded = f"{stored['grade']} {stored['grade_confidence']:.0%}"
    damaged = stored["damage"] if stored["counted_as"] != stored["grade"] else None
    doubts = ", ".join(DOUBT_WORDS[doubt] for doubt in json.loads(stored["doubts"]))
    return as_announced(stored) | {"reason": doubts or damaged or graded}
