"""Single fruit: reviewing it, correcting it, and teaching from it."""

from __future__ import annotations

from itertools import chain
from typing import Annotated, Literal

from fastapi import APIRouter, File, Form, Query, Response, UploadFile
from pydantic import BaseModel, ConfigDict, Field

from edge.console.context import Number, OpenRecords, WithContext, with_reason
from edge.display.overlay import with_heat
from edge.errors import InputError
from edge.lots import actions
from edge.lots.actions import correct_fruit, correction_of, fruit_note
from edge.media.pictures import as_jpeg, read_bgr
from edge.store.pictures import KEPT_A_LOT, Kind, latest_pictured, picture_of
from edge.store.records import Row

router = APIRouter(prefix="/api", tags=["fruit"])

MAX_PHOTOS = 50
Id = Annotated[int, Field(ge=1, le=2**62)]


class Correction(BaseModel):
    model_config = ConfigDict(extra="forbid")

    variety: str | None = None
    grade: str | None = None


@router.get("/lots/{lot}/fruit")
def pictured_fruit(
    records: OpenRecords,
    lot: Number,
    kind: Literal[Kind, "corrected", "any"] = "unsure",
    latest: Annotated[int, Query(ge=1, le=500)] = 30,
) -> list[Row]:
    """A lot's latest fruit that has a picture, the newest first."""
    kinds = (*KEPT_A_LOT, "corrected") if kind == "any" else (kind,)
    return list(map(with_reason, latest_pictured(records, lot, kinds, latest)))


@router.get("/fruit/{fruit}")
def one_fruit(records: OpenRecords, fruit: Number) -> Row:
    """A fruit's decision, and beside it any correction."""
    return with_reason(records.fruit(fruit)) | {"correction": correction_of(records, fruit)}


@router.get("/fruit/{fruit}/picture", response_class=Response)
def picture(records: OpenRecords, fruit: Number, heat: bool = False) -> Response:
    """The view that set its grade, as a JPEG."""
    crop, heat_map = picture_of(records, fruit)
    return Response(as_jpeg(with_heat(crop, heat_map) if heat else crop), media_type="image/jpeg")


@router.post("/fruit/{fruit}/note")
def note(context: WithContext, records: OpenRecords, fruit: Number) -> Row:
    """A few sentences on one fruit. With a language model this takes some seconds."""
    return fruit_note(records, context.writer, fruit)


@router.post("/fruit/{fruit}/correction")
def correct(records: OpenRecords, fruit: Number, correction: Correction) -> Row:
    """Says what a fruit really was. Its decision stays on record."""
    correct_fruit(records, fruit, correction.variety, correction.grade)
    return one_fruit(records, fruit)


@router.post("/varieties", status_code=201)
def teach_variety(
    context: WithContext,
    records: OpenRecords,
    name: Annotated[str, Form()],
    fruit: Annotated[list[Id] | None, Form(description="Ids of fruit with a picture.")] = None,
    photos: Annotated[list[UploadFile] | None, File()] = None,
) -> Row:
    """Teaches a variety from about five fruit or photos. It counts from the next fruit on."""
    fruit, photos = fruit or [], photos or []
    if len(fruit) + len(photos) > MAX_PHOTOS:
        raise InputError(f"Teach from up to {MAX_PHOTOS} pictures at a time.")
    of_belt = (picture_of(records, one)[0] for one in fruit)
    uploaded = (read_bgr(photo.file, photo.filename or "An upload") for photo in photos)
    name, count = context.station.lessons.teach(name, chain(of_belt, uploaded))
    return {"name": name, "photos": count}


@router.delete("/varieties/{name}", status_code=204)
def forget_variety(context: WithContext, name: str) -> None:
    """Removes the photos that were taught under this name."""
    actions.forget_variety(context.config, context.manifest, name)
