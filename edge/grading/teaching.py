"""All that a site teaches a grader: varieties, grades, and the next fruit on the belt."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice

from edge.errors import EdgeError, InputError
from edge.grading.grade_teaching import GradeTeacher
from edge.grading.grader import Grader
from edge.grading.variety_teaching import VarietyTeacher
from edge.kinds import usual_spelling
from edge.settings.config import Config
from edge.store.gallery import plain_name
from edge.store.lessons import Lesson
from edge.store.records import state_folder
from edge.system.polling import polling
from edge.types import NOT_LOOKED_AT, Decision, Picture

log = logging.getLogger(__name__)

POLL_S = 0.5
# Of a grade's lesson, so many photos also teach a variety that is new.
NAMING_PHOTOS = 10
UNFIT_TO_TEACH = NOT_LOOKED_AT - {"late", "motion_unsure"} | {"not_fruit", "foreign"}


@dataclass
class Batch:
    """A lesson that is waiting for the next fruit on the belt."""

    variety: str
    grade: str
    counts_as: str | None
    wanted: int
    crops_bgr: list[Picture] = field(default_factory=list)


class Teacher:
    def __init__(self, grader: Grader, config: Config, *, simulated: bool = False) -> None:
        self.grades = GradeTeacher(grader, config, simulated=simulated)
        self.varieties = VarietyTeacher(grader, state_folder(config.state), simulated=simulated)
        self.batch: Batch | None = None
        self._bundled, self._ending = grader.manifest.varieties, threading.Lock()
        self._learnt: object = None

    def teach_grade(
        self, variety: str, grade: str, crops_bgr: Iterable[Picture], counts_as: str | None = None
    ) -> Lesson:
        variety, crops_bgr = self._spelt(variety), iter(crops_bgr)
        self.grades.checked(variety, grade, counts_as)
        first = list(islice(crops_bgr, NAMING_PHOTOS))
        lesson = self.grades.teach(variety, grade, chain(first, crops_bgr), counts_as)
        if variety not in self._known() and not usual_spelling(variety) and not lesson.why_held:
            self.varieties.teach(variety, first)
        return lesson

    def start_batch(self, variety: str, grade: str, counts_as: str | None, wanted: int) -> None:
        if self.batch:
            raise InputError("A lesson is waiting for fruit already. Finish it, or cancel it.")
        variety = self._spelt(variety)
        self.batch = Batch(variety, *self.grades.checked(variety, grade, counts_as), wanted)

    def offer(self, decision: Decision) -> None:
        """Takes each fruit that is decided, from any thread, and does not hold that up."""
        batch = self.batch
        if batch and len(batch.crops_bgr) < batch.wanted and is_fit_to_teach(decision):
            batch.crops_bgr.append(decision.view.crop_bgr)

    def finish_batch(self) -> Lesson:
        """Teaches from the fruit that has passed so far."""
        with self._ending:
            if not (batch := self.batch) or not batch.crops_bgr:
                raise InputError("No fruit has passed for this lesson yet.")
            try:
                crops_bgr = batch.crops_bgr.copy()
                return self.teach_grade(batch.variety, batch.grade, crops_bgr, batch.counts_as)
            finally:
                self.batch = None

    def learn_any_change(self) -> None:
        if (batch := self.batch) and len(batch.crops_bgr) >= batch.wanted:
            self.finish_batch()
        if (stamp := (self.varieties.photos.stamp(), self.grades.book.stamp())) != self._learnt:
            self.grades.learn()
            self.varieties.learn()
            self._learnt = stamp

    def _known(self) -> list[str]:
        return [*self.varieties.photos.varieties(), *self._bundled]

    def _spelt(self, variety: str) -> str:
        typed = plain_name(variety, self._known())
        return typed if typed in self._known() else usual_spelling(typed) or typed


def is_fit_to_teach(decision: Decision) -> bool:
    return not UNFIT_TO_TEACH.intersection(decision.doubts)


@contextmanager
def open_teacher(
    grader: Grader,
    config: Config,
    *,
    simulated: bool = False,
    report: Callable[[str | None], None] | None = None,
) -> Iterator[Teacher]:
    """Meanwhile the grader knows what has been taught, and learns what is taught anew.

    `report` is told what cannot be learnt, or None. Without it, that is raised.
    """
    teacher = Teacher(grader, config, simulated=simulated)

    def learn() -> None:
        try:
            teacher.learn_any_change()
        except (EdgeError, OSError) as error:
            if not report:
                raise
            report(str(error))
        else:
            if report:
                report(None)

    learn()
    with polling("learning the lessons", POLL_S, learn):
        yield teacher
