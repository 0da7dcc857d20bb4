"""What the API's handlers work with."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

from fastapi import Depends, Path, Query, Request, Response

from edge.console.offered import OfferedPictures
from edge.display.overlay import DOUBT_WORDS
from edge.errors import InputError
from edge.language.writer import Writer
from edge.lots.corrections import correction_of
from edge.recipes import Recipe, load_recipe, named_recipes
from edge.reports.counts import LotCounts
from edge.status.station import Station
from edge.store.records import Records, Row, as_announced
from edge.types import RECHECK

COUNTED_LOTS = 4
VARIETY_DOUBTS = ("variety_unsure", "unknown", "foreign")


class ConsoleContext:
    def __init__(self, station: Station) -> None:
        self.station, self.config, self.state = station, station.config, station.state
        self.manifest = station.grader.manifest
        self.offered = OfferedPictures()
        self._counts: dict[int, LotCounts] = {}
        self._counting = threading.Lock()
        self._writer: Writer | None = None
        self._opening = threading.Lock()

    @property
    def writer(self) -> Writer:
        """Opened late, so that a missing model costs a report and not the line's start."""
        with self._opening:
            self._writer = self._writer or Writer(self.config.writer, self.state)
            return self._writer

    @contextmanager
    def counts(self, records: Records, lot: Row) -> Iterator[LotCounts]:
        """A lot's counts as it was sorted, kept up by reading only the fruit that is new."""
        with self._counting:
            counts = self._counts.pop(lot["id"], None) or LotCounts(lot)
            self._counts = dict([*self._counts.items(), (lot["id"], counts)][-COUNTED_LOTS:])
            counts.update(records)
            yield counts

    def shares(self, records: Records, lot: Row) -> Row:
        with self.counts(records, lot) as counts:
            grades = dict.fromkeys(self.manifest.grades, 0) | counts.grades
            return {
                "fruit": counts.grades.total(),
                "grades": {g: grades[g] for g in grades if g != RECHECK}
                | {RECHECK: counts.grades[RECHECK]},
                "sizes": [[size, some.total()] for size, some in counts.by_size() if size],
                "unsure": counts.unsure,
                "missed": counts.missed,
            }

    def named_recipes(self) -> list[str]:
        return list(named_recipes(self.state))

    def recipe(self, name: str | None) -> Recipe:
        """By its name only, since a path would let a caller read the device's files."""
        lots = self.station.lots
        if not name:
            return lots.current.recipe
        if name in self.named_recipes():
            return load_recipe(name, self.state)
        for recipe in (lots.usual, lots.current.recipe):
            if recipe.name == name:
                return recipe
        raise InputError(f"There is no such recipe. Put its file in {self.state / 'recipes'}.")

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


async def _camera(context: WithContext, camera: Annotated[int, Query(ge=1)] = 1) -> int:
    if camera > len(context.station.sources):
        raise InputError(f"There is no camera {camera}.")
    return camera - 1


# Callers count from 1, and a handler gets it from 0.
Camera = Annotated[int, Depends(_camera)]
OpenRecords = Annotated[Records, Depends(_records)]
Number = Annotated[int, Path(ge=1, le=2**62)]
Before = Annotated[int, Query(ge=1, le=2**62, description="Only those with a lower id.")]


def aged_jpeg(drawn: tuple[bytes, float] | None) -> Response:
    """Takes a picture with its age in seconds."""
    if not drawn:
        return Response(status_code=204)
    age = {"X-Age-Ms": f"{drawn[1] * 1e3:.0f}"}
    return Response(drawn[0], media_type="image/jpeg", headers=age)


def with_reason(records: Records, stored: Row) -> Row:
    """A fruit as `run --json` gives it, why it went where it did, and what was said of it."""
    graded = f"{stored['grade']} {stored['grade_confidence']:.0%}"
    doubts, correction = json.loads(stored["doubts"]), correction_of(records, stored["id"])
    by_rule = stored["cull"] if not (stored["cull"] or "").startswith("graded ") else None
    asked = {"variety" if doubt in VARIETY_DOUBTS else "grade" for doubt in doubts}
    return as_announced(stored) | {
        "reason": ", ".join(DOUBT_WORDS[doubt] for doubt in doubts) or by_rule or graded,
        "correction": correction,
        "unanswered": sorted(asked - correction.keys()),
    }
