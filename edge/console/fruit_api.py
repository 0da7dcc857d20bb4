"""Single fruit: reviewing it and correcting it."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict

from edge.console.context import Before, Number, OpenRecords, WithContext, with_reason
from edge.display.overlay import with_heat
from edge.lots import review
from edge.lots.actions import fruit_note
from edge.lots.corrections import correct_fruit, withdraw_correction
from edge.media.pictures import as_jpeg
from edge.store.pictures import view_and_heat
from edge.store.records import Row

router = APIRouter(prefix="/api", tags=["fruit"])


class Correction(BaseModel):
    model_config = ConfigDict(extra="forbid")

    variety: str | None = None
    grade: str | None = None


@router.get("/lots/{lot}/fruit")
def pictured_fruit(
    context: WithContext,
    records: OpenRecords,
    lot: Number,
    kind: Literal[review.Listed, "any"] = "unsure",
    latest: Annotated[int, Query(ge=1, le=500)] = 30,
    before: Before = review.LAST,
) -> list[Row]:
    """A lot's latest fruit that has a picture, the newest first."""
    with records.snapshot():
        listed = review.pictured(records, lot, kind, latest, before)
        return [with_reason(records, f) for f in listed if context.offered.offer(records, f["id"])]


@router.get("/lots/{lot}/review")
def list_lengths(records: OpenRecords, lot: Number) -> Row:
    """For each kind of a lot's fruit: how many there are, and how many have a picture."""
    return review.list_lengths(records, records.lot(lot)["id"])


@router.get("/fruit/{fruit}")
def one_fruit(
    context: WithContext, records: OpenRecords, fruit: Number, kind: review.Listed | None = None
) -> Row:
    """A fruit's decision, and beside it any correction. With a kind, its place in that list."""
    stored, has_picture = records.fruit(fruit), context.offered.offer(records, fruit)
    place = kind and review.place_in_list(records, stored, kind)
    return with_reason(records, stored) | {"has_picture": has_picture, "place": place}


@router.get("/fruit/{fruit}/picture", response_class=Response)
def picture(
    context: WithContext, records: OpenRecords, fruit: Number, heat: bool = False
) -> Response:
    """The view that set its grade, as a JPEG."""
    crop, heat_map = view_and_heat(context.offered.picture(records, fruit))
    return Response(as_jpeg(with_heat(crop, heat_map) if heat else crop), media_type="image/jpeg")


@router.post("/fruit/{fruit}/note")
def note(context: WithContext, records: OpenRecords, fruit: Number) -> Row:
    """A few sentences on one fruit. With a language model this takes some seconds."""
    return fruit_note(records, context.writer, fruit)


@router.post("/fruit/{fruit}/correction")
def correct(context: WithContext, records: OpenRecords, fruit: Number, said: Correction) -> Row:
    """Says what a fruit really was. Its decision stays on record, and this becomes a lesson."""
    shown = (
        context.offered.picture(records, fruit) if context.offered.offer(records, fruit) else None
    )
    correct_fruit(records, fruit, said.variety, said.grade, shown)
    return one_fruit(context, records, fruit)


@router.delete("/fruit/{fruit}/correction")
def withdraw(context: WithContext, records: OpenRecords, fruit: Number) -> Row:
    """Takes a fruit's correction back, and its lesson."""
    withdraw_correction(records, fruit)
    return one_fruit(context, records, fruit)
