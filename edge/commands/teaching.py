"""edge-grade's commands for teaching. A running grader follows within a second or two."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.errors import InputError
from edge.settings.config import Config, for_real_fruit, load_config
from edge.system.terminal import (
    AsJson,
    BundleFolder,
    ConfigFile,
    StateFolder,
    WeightsFolder,
    new_app,
    progress,
)
from edge.types import Picture

if TYPE_CHECKING:
    from edge.grading.grader import Grader
    from edge.store.lessons import Lesson, LessonBook

app = new_app("Teaching.")
lesson_app = new_app("Remove a lesson, take one up, or roll back to one.")
app.add_typer(lesson_app, name="lesson")

VIDEO_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm", ".wmv")
LessonNumber = Annotated[int, typer.Argument(min=1, help="As edge-grade lessons gives it.")]


@app.command()
def teach(
    name: Annotated[str, typer.Argument(help="The variety, new or known.")],
    photos: Annotated[
        list[Path] | None,
        typer.Argument(help="Photos or folders of them. With --grade, also videos of the belt."),
    ] = None,
    grade: Annotated[
        str | None, typer.Option(help="The grade that they show: the bundle's, or your own name.")
    ] = None,
    counts_as: Annotated[
        str | None,
        typer.Option(help="The bundle's grade that your own counts as.", show_default="by looks"),
    ] = None,
    forget: Annotated[
        bool, typer.Option("--forget", help="Remove the variety's photos from the gallery.")
    ] = False,
    as_json: AsJson = False,
    bundle: BundleFolder = None,
    weights: WeightsFolder = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Teach a variety from about five photos, or a grade of it from about forty."""
    from edge.grading.examples import files_at
    from edge.grading.grader import open_grader
    from edge.grading.teaching import Teacher
    from edge.lots.actions import forget_variety
    from edge.media.pictures import read_bgr
    from edge.standard.choice import named_manifest

    settings = for_real_fruit(load_config(config, bundle=bundle, weights=weights, state=state))
    if forget and (photos or grade):
        raise InputError("--forget takes only a name. For a grade, use edge-grade lesson remove.")
    if counts_as and grade is None:
        raise InputError("--counts-as goes with --grade.")
    if forget:
        forget_variety(settings, named_manifest(settings.bundle), name)
        print(f"Forgot {name}.")
        return
    files = files_at(photos or [])
    with open_grader(settings) as grader:
        teacher = Teacher(grader, settings)
        if grade is None:
            name, count = teacher.varieties.teach(name, map(read_bgr, files))
            folder = teacher.varieties.photos.folder / name
            print(f"{name} now has {count} reference photos, in {folder}")
            return
        teacher.varieties.learn()
        lesson = teacher.teach_grade(name, grade, _fruit_in(grader, settings, files), counts_as)
    print(lesson.model_dump_json() if as_json else "\n".join(_outcome(lesson)))


def _fruit_in(grader: Grader, config: Config, files: list[Path]) -> Iterator[Picture]:
    from itertools import islice

    from edge.grading.examples import fruit_in_photos
    from edge.grading.grade_teaching import MAX_EXAMPLES, MAX_PHOTOS
    from edge.grading.teaching import is_fit_to_teach
    from edge.media.pictures import read_bgr
    from edge.service.filmed import fruit_in_video

    videos = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES]
    if len(photos := [file for file in files if file not in videos]) > MAX_PHOTOS:
        raise InputError(f"Give up to {MAX_PHOTOS} photos at a time. These are {len(photos)}.")
    yield from fruit_in_photos(grader, map(read_bgr, progress(photos, "Finding the fruit")))
    for video in videos:
        fit = filter(is_fit_to_teach, fruit_in_video(grader, config, video))
        yield from (decision.view.crop_bgr for decision in islice(fit, MAX_EXAMPLES))


def _heading(lesson: Lesson) -> str:
    grade = f", {lesson.grade}" if lesson.grade else ""
    grade += f" (counts as {lesson.counts_as})" if lesson.grade != lesson.counts_as else ""
    given = f"the correction of fruit {lesson.fruit}" if lesson.fruit else f"{lesson.photos} fruit"
    given += ", simulated" if lesson.simulated else ""
    return f"Lesson {lesson.id}: {lesson.variety}{grade}, from {given}"


def _outcome(lesson: Lesson) -> Iterator[str]:
    from edge.grading.grade_teaching import ADVISED_GOOD

    yield f"{_heading(lesson)}."
    if effect := lesson.effect:
        before, after = effect.before, effect.after
        yield f"On {effect.good} good and {effect.bad} bad fruit, each held out from the lessons:"
        yield f"{'before':>22}{'after':>7}"
        rechecked = (one.good_rechecked + one.bad_rechecked for one in (before, after))
        rows = {
            "bad passed": (before.bad_passed, after.bad_passed) if effect.bad else ("?", "?"),
            "good refused": (before.good_refused, after.good_refused),
            "rechecked": tuple(rechecked),
        }
        yield from (f"  {name:<14}{first:>6}{then:>7}" for name, (first, then) in rows.items())
        if effect.good < ADVISED_GOOD:
            yield f"About {ADVISED_GOOD} good fruit are advised."
        elif not effect.bad:
            yield "Teach about ten bad fruit too, to see how many of those would pass."
    if lesson.why_held:
        yield f"It is NOT in force. {lesson.why_held} Check the fruit and the grade."
        yield f"To use it all the same: edge-grade lesson take-up {lesson.id}"
    else:
        yield f"It is in force. To undo it: edge-grade lesson remove {lesson.id}"


def _book(state: Path | None, config: Path | None) -> LessonBook:
    from edge.store.lessons import LessonBook
    from edge.store.records import state_folder

    return LessonBook(state_folder(load_config(config, state=state).state))


@app.command()
def lessons(as_json: AsJson = False, state: StateFolder = None, config: ConfigFile = None) -> None:
    """List the lessons, the oldest first."""
    for lesson in _book(state, config).all():
        held = f" {lesson.why_held}" if lesson.standing == "held" else ""
        text = f"{_heading(lesson)}, on {lesson.taught_utc[:10]}: {lesson.standing}.{held}"
        print(lesson.model_dump_json() if as_json else text)


@lesson_app.command()
def remove(lesson: LessonNumber, state: StateFolder = None, config: ConfigFile = None) -> None:
    """Put one lesson out of force. Its photos stay, so that it can be taken up again."""
    _book(state, config).set_standing([lesson], "removed")
    print(f"Removed lesson {lesson}. To undo that: edge-grade lesson take-up {lesson}")


@lesson_app.command("take-up")
def take_up(lesson: LessonNumber, state: StateFolder = None, config: ConfigFile = None) -> None:
    """Put a lesson in force that was held or removed."""
    _book(state, config).set_standing([lesson], "in force")
    print(f"Lesson {lesson} is in force.")


@lesson_app.command("roll-back")
def roll_back(
    to: Annotated[int, typer.Argument(min=0, help="The last lesson to keep, or 0 for none.")],
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Remove every lesson after this one."""
    from edge.store.lessons import as_ranges

    removed = _book(state, config).roll_back(to)
    print(f"Removed lessons {as_ranges(removed)}." if removed else "No later lesson was in force.")
