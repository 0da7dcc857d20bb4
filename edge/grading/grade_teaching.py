"""Teaches a packhouse's own grades by example, and keeps a running grader up with the lessons."""

from __future__ import annotations

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import islice

import numpy as np

from edge.decision.standards import Examples, Signs, Standard, TaughtVariety
from edge.errors import InputError
from edge.grading.grader import Grader
from edge.grading.trials import FOLDS, try_lesson
from edge.inspection.views import whole_view
from edge.kinds import near_relatives, plain_variety
from edge.lots.actions import refuse_unreachable
from edge.media.pictures import as_jpeg, decoded, read_bgr
from edge.runtime.runner import side_by_side
from edge.settings.config import Config
from edge.store.gallery import plain_name
from edge.store.lessons import Lesson, LessonBook, as_ranges
from edge.store.records import state_folder
from edge.types import RECHECK, Floats, Mask, Picture

log = logging.getLogger(__name__)

ADVISED_GOOD, MAX_PHOTOS = 40, 500
# Of each grade of a variety, the latest examples count.
MAX_EXAMPLES = 250
# Of a variety's examples, the share that the bundle has to give another name for that to count.
ALIAS_SHARE = 0.1
WORST_WORDS = {"bad", "cull", "decayed", "juice", "reject", "rejects", "rot", "rotten", "waste"}


class GradeTeacher:
    """The only writer of a judge's taught standards. `simulated` says what the grader is fed."""

    def __init__(self, grader: Grader, config: Config, *, simulated: bool = False) -> None:
        self._grader, self._config, self._simulated = grader, config, simulated
        self.book, self._grades = LessonBook(state_folder(config.state)), [*grader.manifest.grades]
        self._learning = threading.RLock()
        self._fitted: dict[tuple[Lesson, ...], TaughtVariety] = {}

    def checked(self, variety: str, grade: str, counts_as: str | None) -> tuple[str, str | None]:
        """The grade as it is spelt, and the bundle's that it counts as if that is settled."""
        own = self.book.own_grades(self._grades)
        grade = plain_name(grade, [*self._grades, *own, RECHECK])
        counts_as = counts_as and plain_name(counts_as, self._grades)
        if grade == RECHECK:
            raise InputError(f"'{RECHECK}' is the outlet for unsure fruit. Choose another name.")
        if counts_as and counts_as not in self._grades:
            raise InputError(f"A grade counts as one of {', '.join(self._grades)}.")
        settled = grade if grade in self._grades else own.get(grade)
        if settled and counts_as not in (None, settled):
            raise InputError(f"{grade} counts as {settled}. Choose another name for {variety}.")
        if counts_as := settled or counts_as:
            refuse_unreachable(self._config, grade, counts_as)
        return grade, counts_as

    def teach(
        self, variety: str, grade: str, crops_bgr: Iterable[Picture], counts_as: str | None = None
    ) -> Lesson:
        """Returns the lesson with its effect. One bad photo, and none is added."""
        grade, counts_as = self.checked(variety, grade, counts_as)
        if (
            not 0
            < len(jpegs := list(map(as_jpeg, islice(crops_bgr, MAX_PHOTOS + 1))))
            <= MAX_PHOTOS
        ):
            raise InputError(
                f"Show from 1 to {MAX_PHOTOS} fruit. About {ADVISED_GOOD} are advised."
            )
        with self._learning:
            seen = self._looked_at(map(decoded, jpegs))
            counts_as = counts_as or self._likeliest_grade(variety, grade, _signs(seen))
            refuse_unreachable(self._config, grade, counts_as)
            place = self._grades.index(counts_as) / (len(self._grades) - 1)
            lesson = Lesson(
                variety=variety,
                grade=grade,
                counts_as=counts_as,
                place=place,
                simulated=self._simulated,
            )
            lesson = self.book.add(lesson, jpegs)
            self.book.cached(lesson, self._grader.fingerprint, lambda: seen)
            self.learn()
        return self.book.one(lesson.id)

    def learn(self) -> None:
        """Tries each new lesson, and gives the judge the standards of those in force."""
        with self._learning:
            for lesson in self._counting("new"):
                # Without the right to write, it stays new.
                with suppress(PermissionError):
                    self._try(lesson)
            by_variety = defaultdict(list)
            for lesson in self._counting("in force"):
                by_variety[lesson.variety].extend([lesson] if lesson.grade else [])
            sets = [tuple(lessons) for lessons in by_variety.values() if lessons]
            self._fitted = {some: self._fitted.get(some) or self._fit(some) for some in sets}
            self._grader.judge.taught = {some[0].variety: one for some, one in self._fitted.items()}

    def _counting(self, standing: str) -> list[Lesson]:
        lessons = (one for one in self.book.all() if one.standing == standing)
        return [one for one in lessons if self._simulated or not one.simulated]

    def _try(self, new: Lesson) -> None:
        effect = why_held = None
        if new.grade:
            earlier = (one for one in self._counting("in force") if one.variety == new.variety)
            alike = [one for one in earlier if one.grade and one.simulated <= new.simulated]
            examples, numbers, folds, _ = self._examples([*alike, new])
            judge = self._grader.judge
            effect, why_held = try_lesson(examples, numbers == new.id, folds, self._grades, judge)
        self.book.note_effect(new.id, effect, why_held)

    def _fit(self, lessons: Sequence[Lesson]) -> TaughtVariety:
        examples, numbers, _, named = self._examples(lessons)
        kind_of = self._grader.judge.varieties.namer.kind_of
        kind, often = kind_of(lessons[0].variety), Counter(named[examples.ordinary].tolist())
        aliases = {
            name
            for name, count in often.items()
            if count >= ALIAS_SHARE * often.total()
            and (not kind or kind_of(name) in near_relatives(kind))
        }
        aliases |= {plain_variety(kind)} if kind and often else set()
        in_force = as_ranges(np.unique(numbers).tolist())
        return TaughtVariety(Standard(examples, self._grades), in_force, frozenset(aliases))

    def _examples(self, lessons: Sequence[Lesson]) -> tuple[Examples, Mask, Mask, Mask]:
        """Also for each example: its lesson, its fold, and the bundle's name for its variety."""
        room: dict[object, int] = defaultdict(lambda: MAX_EXAMPLES)
        signs, rows = [], []
        for lesson in reversed(lessons):
            name, ordinary = lesson.name_among(self._grades), lesson.fruit is None
            if not (count := min(lesson.photos, room[name, ordinary])):
                continue
            room[name, ordinary] -= count
            seen, rank = self._seen(lesson), lesson.rank_among(self._grades)
            signs.append(_signs(seen)[np.arange(count)])
            # Neighbours stay together, since they may be photos of one fruit.
            folds = (np.arange(count) * FOLDS // count + lesson.id) % FOLDS
            pairs = zip(folds, seen["varieties"], strict=False)
            rows += [(rank, name, ordinary, lesson.id, fold, variety) for fold, variety in pairs]
        ranks, names, are_ordinary, numbers, folds, named = map(np.array, zip(*rows, strict=True))
        return Examples(Signs.joined(signs), ranks, names, are_ordinary), numbers, folds, named

    def _seen(self, lesson: Lesson) -> dict[str, Floats]:
        photos = map(read_bgr, self.book.photos_of(lesson))
        return self.book.cached(lesson, self._grader.fingerprint, lambda: self._looked_at(photos))

    def _looked_at(self, crops_bgr: Iterable[Picture]) -> dict[str, Floats]:
        grader, judge = self._grader, self._grader.judge

        def look(crop_bgr: Picture) -> tuple[Signs, str]:
            evidence = grader.first_look([whole_view(crop_bgr, grader.inspector.side_px)])
            return judge.signs(evidence), judge.varieties.classified(evidence).variety

        signs, varieties = zip(*side_by_side(look, crops_bgr), strict=True)
        return asdict(Signs.joined(signs)) | {"varieties": np.array(varieties)}

    def _likeliest_grade(self, variety: str, grade: str, signs: Signs) -> str:
        """What a new name counts as, if nobody says. Only one is ever taken for the best."""
        if grade.casefold() in WORST_WORDS:
            return self._grades[-1]
        self.learn()
        taught = self._grader.judge.taught.get(variety)
        chances = taught.standard.grade(signs)[0] if taught else signs.usual
        least = 1 if taught and taught.standard.has_limits else 0
        return self._grades[max(least, round(float(np.median(chances.argmax(axis=1)))))]


def _signs(seen: dict[str, Floats]) -> Signs:
    return Signs(**{name: rows for name, rows in seen.items() if name != "varieties"})
