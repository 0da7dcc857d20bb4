"""Teaching varieties and grades, and the lessons that were given."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Depends, File, Form, Query, UploadFile
from pydantic import BaseModel, ConfigDict, Field

from edge.console.context import Number, OpenRecords, WithContext
from edge.errors import InputError
from edge.grading.examples import fruit_in_photos
from edge.lots import actions
from edge.media.pictures import decoded, read_bgr
from edge.store.lessons import Lesson
from edge.store.records import Row
from edge.types import Picture

router = APIRouter(prefix="/api", tags=["teaching"])

MAX_PICTURES = 100
UPLOAD_PATHS = ("/api/varieties", "/api/lessons")
Id = Annotated[int, Field(ge=1, le=2**62)]


class NextFruit(BaseModel):
    model_config = ConfigDict(extra="forbid")

    variety: str
    grade: str
    counts_as: str | None = Field(default=None, description="For a grade of your own.")
    count: int = Field(default=50, ge=1, le=250)


def _shown(
    context: WithContext,
    records: OpenRecords,
    fruit: Annotated[list[Id] | None, Form(description="Ids of fruit with a picture.")] = None,
    photos: Annotated[list[UploadFile] | None, File()] = None,
) -> tuple[Iterator[Picture], Iterator[Picture]]:
    """The fruit that was touched, and the photos that were sent."""
    fruit, photos = fruit or [], photos or []
    if len(fruit) + len(photos) > MAX_PICTURES:
        raise InputError(f"Teach from up to {MAX_PICTURES} pictures at a time.")
    return (
        (decoded(context.offered.picture(records, one)["jpeg"]) for one in fruit),
        (read_bgr(photo.file, photo.filename or "An upload") for photo in photos),
    )


Shown = Annotated[tuple[Iterator[Picture], Iterator[Picture]], Depends(_shown)]


@router.post("/varieties", status_code=201)
def teach_variety(context: WithContext, name: Annotated[str, Form()], shown: Shown) -> Row:
    """Teaches a variety from about five fruit or photos. It counts from the next fruit on."""
    name, count = context.station.teacher.varieties.teach(name, chain(*shown))
    return {"name": name, "photos": count}


@router.delete("/varieties/{name}", status_code=204)
def forget_variety(context: WithContext, name: str) -> None:
    """Removes the photos that were taught under this name."""
    actions.forget_variety(context.config, context.manifest, name)


@router.post("/lessons", status_code=201)
def teach_grade(
    context: WithContext,
    variety: Annotated[str, Form()],
    grade: Annotated[str, Form()],
    shown: Shown,
    counts_as: Annotated[str | None, Form(description="For a grade of your own.")] = None,
) -> Lesson:
    """Teaches a grade. The lesson comes back with its effect, and is held if that is for worse."""
    crops = chain(shown[0], fruit_in_photos(context.station.grader, shown[1]))
    return context.station.teacher.teach_grade(variety, grade, crops, counts_as)


@router.get("/lessons")
def lessons(context: WithContext, latest: Annotated[int, Query(ge=1, le=10**6)] = 30) -> Row:
    """The latest lessons, the newest first, and the one that is waiting for the next fruit."""
    teacher = context.station.teacher
    batch, given = teacher.batch, teacher.grades.book.all()
    waiting = batch and {"variety": batch.variety, "grade": batch.grade, "wanted": batch.wanted}
    return {
        "count": len(given),
        "lessons": given[::-1][:latest],
        "waiting": batch and waiting and waiting | {"seen": len(batch.crops_bgr)},
    }


@router.post("/lessons/next", status_code=204)
def teach_from_the_next_fruit(context: WithContext, lesson: NextFruit) -> None:
    """Says that the next so many fruit are of this grade. They are still sorted as before."""
    context.station.teacher.start_batch(
        lesson.variety, lesson.grade, lesson.counts_as, lesson.count
    )


@router.post("/lessons/next/finish")
def finish_early(context: WithContext) -> Lesson:
    """Teaches the waiting lesson from the fruit that has passed so far."""
    return context.station.teacher.finish_batch()


@router.delete("/lessons/next", status_code=204)
def cancel(context: WithContext) -> None:
    """Drops the waiting lesson."""
    context.station.teacher.batch = None


@router.post("/lessons/{lesson}/remove", status_code=204)
def remove(context: WithContext, lesson: Number) -> None:
    """Puts one lesson out of force. It can be taken up again."""
    context.station.teacher.grades.book.set_standing([lesson], "removed")


@router.post("/lessons/{lesson}/take-up", status_code=204)
def take_up(context: WithContext, lesson: Number) -> None:
    """Puts a lesson in force that was held or removed."""
    context.station.teacher.grades.book.set_standing([lesson], "in force")


@router.post("/lessons/{lesson}/roll-back")
def roll_back(context: WithContext, lesson: Number) -> list[int]:
    """Removes every lesson after this one, and gives their numbers."""
    return context.station.teacher.grades.book.roll_back(lesson)
