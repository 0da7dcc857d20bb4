"""What the API's handlers work with."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Annotated

from fastapi import Depends, Path, Request

from edge.console.shares import LotShares
from edge.language.writer import Writer
from edge.overlay import DOUBT_WORDS
from edge.station import Station
from edge.store.records import Records, Row, as_announced


class Desk:
    def __init__(self, station: Station) -> None:
        self.station, self.grader, self.state = station, station.grader, station.grader.state
        self.shares = LotShares(self.grader.bundle.manifest.grades)
        self.teaching = threading.Lock()
        self._writer: Writer | None = None
        self._opening = threading.Lock()

    @property
    def writer(self) -> Writer:
        """Opened late, so that a missing model costs a report and not the line's start."""
        with self._opening:
            self._writer = self._writer or Writer(self.grader.config.writer, self.state)
            return self._writer

    def close(self) -> None:
        if self._writer:
            self._writer.close()


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


AtDesk = Annotated[Desk, Depends(_desk)]


def _records(desk: AtDesk) -> Iterator[Records]:
    with closing(Records(desk.state)) as records:
        yield records


OpenRecords = Annotated[Records, Depends(_records)]
Number = Annotated[int, Path(ge=1, le=2**62)]


def with_reason(stored: Row) -> Row:
    """A fruit as `run --json` gives it, and in a few words why it went where it did."""
    graded = f"{stored['grade']} {stored['grade_confidence']:.0%}"
    damaged = stored["damage"] if stored["counted_as"] != stored["grade"] else None
    doubts = ", ".join(DOUBT_WORDS[doubt] for doubt in json.loads(stored["doubts"]))
    return as_announced(stored) | {"reason": doubts or damaged or graded}
