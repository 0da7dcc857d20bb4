"""The lessons that a site has given: photos of fruit, and what they were said to be."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from edge.errors import InputError, StoreError
from edge.files import packed, unpacked, write_whole
from edge.settings.documents import Section
from edge.store.records import utc_now
from edge.types import Floats

# A new lesson has yet to be tried on held-out fruit. A held one made things worse there.
Standing = Literal["new", "in force", "held", "removed"]


class Errors(Section):
    bad_passed: int
    good_refused: int
    good_rechecked: int
    bad_rechecked: int


class Effect(Section):
    """What a lesson changes, on so many good and bad fruit that were each held out from it."""

    good: int
    bad: int
    before: Errors
    after: Errors


class Lesson(Section):
    id: int = 0
    taught_utc: str = ""
    variety: str
    # None: a correction of the variety alone.
    grade: str | None = None
    # The bundle's grade that it counts as, and where that stood from best, 0, to worst, 1.
    counts_as: str | None = None
    place: float = 0
    photos: int = 0
    # For a correction: the fruit's id, and whether its variety was corrected.
    fruit: int | None = None
    renames: bool = False
    # It was given on simulated fruit, and counts for no other.
    simulated: bool = False
    standing: Standing = "new"
    effect: Effect | None = None
    why_held: str | None = None

    def rank_among(self, grades: Sequence[str]) -> int:
        """A later bundle may have other grades. Between two of them, the worse is taken."""
        if self.counts_as in grades:
            return grades.index(self.counts_as)
        return -int(-self.place * (len(grades) - 1) // 1)

    def name_among(self, grades: Sequence[str]) -> str:
        is_own = self.grade and self.grade != self.counts_as and self.grade not in grades
        return str(self.grade) if is_own else grades[self.rank_among(grades)]


_LESSONS = TypeAdapter(tuple[Lesson, ...])


@lru_cache(maxsize=2)
def _read(path: Path, _stamp: object) -> tuple[Lesson, ...]:
    try:
        return _LESSONS.validate_json(path.read_bytes())
    except ValidationError:
        raise StoreError(f"{path} is damaged. Put a backup in its place.") from None


class LessonBook:
    """The photos are the record, and stay when a lesson is removed. Any process may write."""

    def __init__(self, state: Path) -> None:
        self.folder = state / "lessons"
        self._index = self.folder / "lessons.json"

    def stamp(self) -> tuple[int, int] | None:
        """Changes whenever a lesson does."""
        stat = self._index.stat() if self._index.exists() else None
        return stat and (stat.st_mtime_ns, stat.st_ino)

    def all(self) -> tuple[Lesson, ...]:
        return _read(self._index, stamp) if (stamp := self.stamp()) else ()

    def one(self, number: int) -> Lesson:
        if not 0 < number <= len(lessons := self.all()):
            raise InputError(f"There is no lesson {number}. edge-grade lessons lists them.")
        return lessons[number - 1]

    def own_grades(self, grades: Sequence[str]) -> dict[str, str]:
        """The packhouse's own names that are in force, each with the grade that it counts as."""
        # Whoever learns the lessons reports a damaged book.
        with suppress(StoreError):
            in_force = (one for one in self.all() if one.standing == "in force" and one.grade)
            named = {one.name_among(grades): grades[one.rank_among(grades)] for one in in_force}
            return {name: grade for name, grade in named.items() if name != grade}
        return {}

    def photos_of(self, lesson: Lesson) -> list[Path]:
        return [self.folder / str(lesson.id) / f"{n}.jpg" for n in range(1, lesson.photos + 1)]

    def add(self, lesson: Lesson, jpegs: Sequence[bytes]) -> Lesson:
        with self._changing() as lessons:
            given = {"id": len(lessons) + 1, "taught_utc": utc_now(), "photos": len(jpegs)}
            lessons.append(lesson := lesson.model_copy(update=given))
            for path, jpeg in zip(self.photos_of(lesson), jpegs, strict=True):
                write_whole(path, jpeg)
        return lesson

    def set_standing(self, numbers: Collection[int], standing: Standing) -> None:
        if numbers:
            with self._changing() as lessons:
                for lesson in map(self.one, numbers):
                    lessons[lesson.id - 1] = lesson.model_copy(update={"standing": standing})

    def roll_back(self, to: int) -> list[int]:
        """Removes every lesson after this one, and returns their numbers."""
        later = self.all()[to and self.one(to).id :]
        numbers = [one.id for one in later if one.standing in ("new", "in force")]
        self.set_standing(numbers, "removed")
        return numbers

    def note_effect(self, number: int, effect: Effect | None, why_held: str | None) -> None:
        """Takes a new lesson up or holds it, unless someone has decided meanwhile."""
        with self._changing() as lessons:
            found: dict[str, object] = {"effect": effect, "why_held": why_held}
            if lessons[number - 1].standing == "new":
                found["standing"] = "held" if why_held else "in force"
            lessons[number - 1] = lessons[number - 1].model_copy(update=found)

    def cached(
        self, lesson: Lesson, bundle: str, work_out: Callable[[], dict[str, Floats]]
    ) -> dict[str, Floats]:
        """What a bundle makes of a lesson's photos, worked out once."""
        path = self.folder / str(lesson.id) / f".{bundle}.npz"
        with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
            return unpacked(path.read_bytes())
        arrays = work_out()
        # A reader without the right to write only has the work again next time.
        with suppress(OSError):
            write_whole(path, packed(arrays))
        return arrays

    @contextmanager
    def _changing(self) -> Iterator[list[Lesson]]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            yield (lessons := list(self.all()))
            write_whole(self._index, _LESSONS.dump_json(tuple(lessons)))


def as_ranges(numbers: Sequence[int]) -> str:
    """Rising numbers as "1-3,7"."""
    held = set(numbers)
    firsts, lasts = ([n for n in numbers if n + step not in held] for step in (-1, 1))
    pairs = zip(firsts, lasts, strict=True)
    return ",".join(f"{first}-{last}" if last > first else str(first) for first, last in pairs)
