"""What people say that a fruit really was. Its decision stays, and the correction is a lesson."""

from __future__ import annotations

import json
import re
from pathlib import Path

from edge.errors import InputError
from edge.files import write_whole
from edge.store.gallery import TaughtPhotos, plain_name
from edge.store.lessons import Lesson, LessonBook
from edge.store.pictures import kind_of_fruit
from edge.store.records import Records, Row, utc_now


def correct_fruit(
    records: Records, fruit: int, variety: str | None, grade: str | None, picture: Row | None = None
) -> None:
    """The fruit's picture is kept from now on. `picture` stands in for one that was pruned."""
    if not variety and not grade:
        raise InputError("Give a variety, a grade or both.")
    state, stored = records.path.parent, records.fruit(fruit)
    (run,) = records.rows("SELECT settings FROM runs WHERE id = ?", stored["run"])
    labels = json.loads(run["settings"]).get("labels", {})
    bundled = labels.get("grade", [])
    counts_as = {name: name for name in bundled} | LessonBook(state).own_grades(bundled or ["?"])
    varieties = [*labels.get("variety", ()), *TaughtPhotos(state).varieties()]
    variety = plain_name(variety, varieties) if variety else None
    grade = plain_name(grade, list(counts_as)) if grade else None
    if grade and bundled and grade not in counts_as:
        raise InputError(f"'{grade}' is no grade. They are {', '.join(counts_as)}.")
    with records.writing():
        row = {"fruit": fruit, "corrected_utc": utc_now(), "variety": variety, "grade": grade}
        records.add("corrections", row)
        if picture:
            records.change("DELETE FROM pictures WHERE fruit = ?", fruit)
            records.add("pictures", picture)
        records.change("UPDATE pictures SET kind = 'corrected' WHERE fruit = ?", fruit)
    _remove_lessons(LessonBook(state), fruit)
    if bundled:
        _add_lesson(records, stored, bundled, counts_as)


def withdraw_correction(records: Records, fruit: int) -> None:
    kind = kind_of_fruit(records.fruit(fruit))
    with records.writing():
        if not records.change("DELETE FROM corrections WHERE fruit = ?", fruit):
            raise InputError(f"Fruit {fruit} has not been corrected.")
        records.change("UPDATE pictures SET kind = ? WHERE fruit = ?", kind, fruit)
    _remove_lessons(LessonBook(records.path.parent), fruit)


def correction_of(records: Records, fruit: int) -> Row:
    """For the variety and for the grade, the last word counts."""
    said = records.rows("SELECT variety, grade FROM corrections WHERE fruit = ? ORDER BY id", fruit)
    return {label: value for row in said for label, value in row.items() if value}


def export_corrections(records: Records, out: Path, *, simulated: bool) -> int:
    """Writes `out/variety/NAME/` and `out/grade/NAME/`, and returns the count of pictures."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty, and old labels would mix in. Name a new folder.")
    query = """SELECT fruit, jpeg FROM pictures JOIN lots ON lots.id = lot
        WHERE kind = 'corrected' AND simulated = ?"""
    count = 0
    with records.snapshot():
        for fruit, jpeg in records.tuples(query, simulated):
            for label, name in correction_of(records, fruit).items():
                write_whole(out / label / name / f"{fruit}.jpg", jpeg)
            count += 1
        if not count:
            hint = "Leave --simulated out" if simulated else "Add --simulated"
            hint = f" {hint} for those that were." * any(records.tuples(query, not simulated))
            raise InputError(
                f"No {'simulated ' * simulated}fruit with a picture has been corrected.{hint}"
            )
    return count


def _remove_lessons(book: LessonBook, fruit: int) -> None:
    book.set_standing([one.id for one in book.all() if one.fruit == fruit], "removed")


def _add_lesson(records: Records, fruit: Row, grades: list[str], counts_as: dict[str, str]) -> None:
    """It joins the lessons that graded the fruit, unless its variety was corrected too."""
    book, said = LessonBook(records.path.parent), correction_of(records, fruit["id"])
    jpegs = [
        jpeg for (jpeg,) in records.tuples("SELECT jpeg FROM pictures WHERE fruit = ?", fruit["id"])
    ]
    if not jpegs:
        return
    first = int(re.split("[-,]", fruit["lessons"] or "0")[0])
    graded_as = book.one(first).variety if 0 < first <= len(book.all()) else fruit["variety"]
    grade = counts_as.get(said.get("grade", ""))
    lesson = Lesson(
        variety=said.get("variety") or graded_as,
        grade=grade and said["grade"],
        counts_as=grade,
        place=grades.index(grade) / (len(grades) - 1) if grade else 0,
        fruit=fruit["id"],
        renames="variety" in said,
        simulated=records.lot(fruit["lot"])["simulated"],
    )
    book.add(lesson, jpegs)
