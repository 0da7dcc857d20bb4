"""Lots and their reports."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse, JSONResponse, StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from edge.console.desk import AtDesk, Desk, Number, OpenRecords
from edge.errors import InputError
from edge.lots import check_lot, lot_report
from edge.recipes import Recipe, load_recipe, named_recipes
from edge.reports.formats import as_html, csv_parts
from edge.store.records import Records, Row, lot_as_json

router = APIRouter(prefix="/api/lots", tags=["lots"])

# Writing CSV is all Python, and the camera loop needs the interpreter too.
CSV_PAUSE_S = 0.005


class NewLot(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    name: str | None = None
    grower: str | None = None
    block: str | None = None
    variety: str | None = Field(default=None, description="Other fruit goes to recheck.")
    recipe: str | None = Field(default=None, description="Without one, the open lot's.")


@router.get("")
def lots(records: OpenRecords, latest: Annotated[int, Query(ge=1, le=10_000)] = 50) -> list[Row]:
    """The latest lots, the newest first, each with its count of fruit."""
    return [lot_as_json(lot) for lot in reversed(records.lots(latest))]


@router.post("", status_code=201)
def open_lot(desk: AtDesk, records: OpenRecords, lot: NewLot) -> Row:
    """Closes the open lot and opens another. Fruit already in view stays in the old one."""
    station, grader, recipe = desk.station, desk.grader, _recipe(desk, lot.recipe)
    details = {key: text or None for key, text in lot.model_dump(exclude={"recipe"}).items()}
    check_lot(grader.config, grader.bundle.manifest, recipe, details, station.orders.current.scale)
    opened = records.open_lot(recipe, details, simulated=station.source.simulated)
    station.orders.refresh()
    return lot_as_json(records.lot(opened))


def _recipe(desk: Desk, name: str | None) -> Recipe:
    """By name only: a path would let a caller read the device's files."""
    orders = desk.station.orders
    if not name:
        return orders.current.recipe
    if name in named_recipes(desk.state):
        return load_recipe(name, desk.state)
    for recipe in (orders.usual, orders.current.recipe):
        if recipe.name == name:
            return recipe
    raise InputError(f"There is no such recipe. Put its file in {desk.state / 'recipes'}.")


@router.get("/{lot}/report", response_class=Response)
def report(
    desk: AtDesk,
    records: OpenRecords,
    lot: Number,
    form: Annotated[Literal["html", "json", "csv"], Query(alias="format")] = "html",
) -> Response:
    """A lot's report, as edge-grade report gives it."""
    if form == "csv":
        named = {"Content-Disposition": f'attachment; filename="lot-{lot}.csv"'}
        return StreamingResponse(_csv(desk, records.lot(lot)), 200, named, "text/csv")
    figures = lot_report(records, desk.writer, lot, None)
    return HTMLResponse(as_html(records, figures)) if form == "html" else JSONResponse(figures)


def _csv(desk: Desk, lot: Row) -> Iterator[str]:
    with closing(Records(desk.state)) as records:
        for part in csv_parts(records, lot, None):
            yield part
            time.sleep(CSV_PAUSE_S)
