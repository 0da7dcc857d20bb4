"""Lots and their reports."""

from __future__ import annotations

import time
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from datetime import date
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse, JSONResponse, StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from edge.console.context import Before, ConsoleContext, Number, OpenRecords, WithContext
from edge.lots.actions import change_details, check_lot, lot_report
from edge.reports.formats import as_html, csv_parts, totals_as_csv
from edge.reports.totals import Grouping, totals
from edge.store.records import Records, Row, lot_as_json

router = APIRouter(prefix="/api/lots", tags=["lots"])

# Writing CSV is all Python, and the camera loop needs the interpreter too.
CSV_PAUSE_S = 0.005


Zone = Annotated[ZoneInfo | None, Query(description="Such as Europe/Madrid. Or the device's.")]


class Details(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    name: str | None = None
    grower: str | None = None
    block: str | None = None


class NewLot(Details):
    variety: str | None = Field(default=None, description="Other fruit goes to recheck.")
    recipe: str | None = Field(default=None, description="Without one, the open lot's.")


@router.get("")
def lots(
    records: OpenRecords,
    response: Response,
    latest: Annotated[int, Query(ge=1, le=10_000)] = 50,
    before: Before = 2**62,
    search: Annotated[str, Query(description="Words of a lot's details, number or date.")] = "",
) -> list[Row]:
    """The latest lots, the newest first, each with its count of fruit. X-Total counts all."""
    query = "SELECT id, name, grower, block, variety, substr(opened_utc, 1, 10) FROM lots"
    words = _plain(search).split()
    found = [
        lot[0]
        for lot in records.tuples(query)
        if all(word in _plain(" ".join(map(str, filter(None, lot)))) for word in words)
    ]
    response.headers["X-Total"] = str(len(found))
    chosen = records.lots(latest, [lot for lot in found if lot < before])
    return [lot_as_json(lot) for lot in reversed(chosen)]


def _plain(text: str) -> str:
    """Without capitals and accents, which few type into a search."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@router.post("", status_code=201)
def open_lot(context: WithContext, records: OpenRecords, lot: NewLot) -> Row:
    """Closes the open lot and opens another. Fruit already in view stays in the old one."""
    station, recipe = context.station, context.recipe(lot.recipe)
    details = {key: text or None for key, text in lot.model_dump(exclude={"recipe"}).items()}
    check_lot(context.config, context.manifest, recipe, details, station.lots.current.scale)
    opened = records.open_lot(recipe, details, simulated=station.source.simulated)
    station.lots.refresh()
    return lot_as_json(records.lot(opened))


@router.patch("/{lot}")
def edit_lot(records: OpenRecords, lot: Number, details: Details) -> Row:
    """Corrects a lot's name, grower or block."""
    change_details(records, lot, details.model_dump(exclude_unset=True))
    return lot_as_json(records.lot(lot))


@router.get("/totals", response_class=Response)
def lot_totals(
    context: WithContext,
    records: OpenRecords,
    by: Grouping = "grower",
    first: Annotated[date | None, Query(alias="from")] = None,
    last: Annotated[date | None, Query(alias="to")] = None,
    form: Annotated[Literal["json", "csv"], Query(alias="format")] = "json",
    zone: Zone = None,
) -> Response:
    """The pack-out of many lots together, as edge-grade totals gives it."""
    found = totals(records, by, first, last, zone, simulated=context.station.source.simulated)
    return (
        JSONResponse(found)
        if form == "json"
        else Response(totals_as_csv(found), 200, None, "text/csv")
    )


@router.get("/{lot}")
def one_lot(records: OpenRecords, lot: Number) -> Row:
    """One lot, with its count of fruit."""
    return lot_as_json(records.lots(among=[records.lot(lot)["id"]])[0])


@router.get("/{lot}/report", response_class=Response)
def report(
    context: WithContext,
    records: OpenRecords,
    lot: Number,
    form: Annotated[Literal["html", "json", "csv"], Query(alias="format")] = "html",
    zone: Zone = None,
) -> Response:
    """A lot's report, as edge-grade report gives it."""
    if form == "csv":
        named = {"Content-Disposition": f'attachment; filename="lot-{lot}.csv"'}
        return StreamingResponse(_csv(context, records.lot(lot)), 200, named, "text/csv")
    figures = lot_report(records, context.writer, lot, None)
    return (
        HTMLResponse(as_html(records, figures, zone)) if form == "html" else JSONResponse(figures)
    )


def _csv(context: ConsoleContext, lot: Row) -> Iterator[str]:
    with closing(Records(context.state)) as records:
        for part in csv_parts(records, lot, None):
            yield part
            time.sleep(CSV_PAUSE_S)
