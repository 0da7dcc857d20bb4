"""Lots and their reports."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse, JSONResponse, StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from edge.console.context import ConsoleContext, Number, OpenRecords, WithContext
from edge.errors import InputError
from edge.lots.actions import check_lot, lot_report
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
def open_lot(context: WithContext, records: OpenRecords, lot: NewLot) -> Row:
    """Closes the open lot and opens another. Fruit already in view stays in the old one."""
    station, recipe = context.station, _recipe(context, lot.recipe)
    details = {key: text or None for key, text in lot.model_dump(exclude={"recipe"}).items()}
    check_lot(context.config, context.manifest, recipe, details, station.lots.current.scale)
    opened = records.open_lot(recipe, details, simulated=station.source.simulated)
    station.lots.refresh()
    return lot_as_json(records.lot(opened))


def _recipe(context: ConsoleContext, name: str | None) -> Recipe:
    """A recipe by its name only: a path would let a caller read the device's files."""
    watcher = context.station.lots
    if not name:
        return watcher.current.recipe
    if name in named_recipes(context.state):
        return load_recipe(name, context.state)
    for recipe in (watcher.usual, watcher.current.recipe):
        if recipe.name == name:
            return recipe
    raise InputError(f"There is no such recipe. Put its file in {context.state / 'recipes'}.")


@router.get("/{lot}/report", response_class=Response)
def report(
    context: WithContext,
    records: OpenRecords,
    lot: Number,
    form: Annotated[Literal["html", "json", "csv"], Query(alias="format")] = "html",
) -> Response:
    """A lot's report, as edge-grade report gives it."""
    if form == "csv":
        named = {"Content-Disposition": f'attachment; filename="lot-{lot}.csv"'}
        return StreamingResponse(_csv(context, records.lot(lot)), 200, named, "text/csv")
    figures = lot_report(records, context.writer, lot, None)
    return HTMLResponse(as_html(records, figures)) if form == "html" else JSONResponse(figures)


def _csv(context: ConsoleContext, lot: Row) -> Iterator[str]:
    with closing(Records(context.state)) as records:
        for part in csv_parts(records, lot, None):
            yield part
            time.sleep(CSV_PAUSE_S)
