"""Grades photo files. One that cannot be read does not stop the rest."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge.decision.declaring import lot_terms
from edge.decision.recipe import refuse_unknown_labels, sorted_by
from edge.display.overlay import Overlay
from edge.errors import InputError
from edge.grading.cases import case_of
from edge.grading.grader import Grader
from edge.language.arbiter import Arbiter
from edge.language.question import Verdict
from edge.lots.active import known_labels
from edge.media.pictures import pictures_in, read_bgr, write_picture
from edge.recipes import load_recipe
from edge.runtime.runner import side_by_side
from edge.settings.config import Config
from edge.store.records import state_folder
from edge.types import Decision, Evidence, LotTerms


@dataclass(frozen=True)
class _Photo:
    given: str
    # Its place under --out, which mirrors a folder's layout.
    relative: Path


def _photos(paths: Sequence[str]) -> Iterator[_Photo]:
    for given in paths:
        inside = list(pictures_in(Path(given))) if os.path.isdir(given) else []
        for path in inside:
            relative = path.relative_to(given)
            yield _Photo(os.path.join(given, relative), relative)
        if not inside:
            yield _Photo(given, Path(Path(given).name))


def grade_photos(
    grader: Grader,
    arbiter: Arbiter | None,
    config: Config,
    paths: Sequence[str],
    *,
    whole: bool,
    out: Path | None,
) -> Iterator[dict[str, Any]]:
    """For each file, its fruit or its error."""
    overlay, photos = Overlay(grader.manifest.grades), list(_photos(paths))
    state = state_folder(config.state)
    recipe = load_recipe(config.recipe, state)
    labels = known_labels(grader.manifest, state)
    refuse_unknown_labels(recipe, labels)
    terms = lot_terms(config.variety, recipe, labels["variety"])
    taken = {Path(photo.given).resolve() for photo in photos} if out else set()
    outs = [_free_name(out / photo.relative, taken) if out else None for photo in photos]

    def grade(job: tuple[_Photo, Path | None]) -> dict[str, Any]:
        given, drawn_to = job[0].given, job[1]
        try:
            if os.path.isdir(given):
                raise InputError(f"There are no pictures in {given}. Check the folder.")
            image_bgr = read_bgr(Path(given))
        except InputError as error:
            return {"file": given, "error": str(error)}
        fruit = [grader.examine_whole(image_bgr)] if whole else grader.examine_photo(image_bgr)
        decided = _decided(grader, arbiter, fruit, terms)
        decisions = [sorted_by(recipe, one, terms.variety) for one in decided]
        if drawn_to:
            write_picture(drawn_to, overlay.on_photo(image_bgr, decisions))
        height, width = image_bgr.shape[:2]
        fruits = [decision.as_json() for decision in decisions]
        return {"file": given, "width": width, "height": height, "fruits": fruits}

    # The arbiter's calls are already as many at once as it allows.
    jobs = zip(photos, outs, strict=True)
    return map(grade, jobs) if arbiter else side_by_side(grade, jobs)


def _decided(
    grader: Grader, arbiter: Arbiter | None, fruit: list[list[Evidence]], terms: LotTerms
) -> list[Decision]:
    """A photo has no deadline, so it waits for the arbiter for as long as a call may take."""
    if not arbiter:
        return [grader.decide(evidence, (), terms) for evidence in fruit]

    def decide(evidence: list[Evidence]) -> Decision:
        decision = grader.decide(evidence, (), terms)
        if decision.route == "unsure":
            verdict = arbiter.ask(case_of(grader, evidence, terms))
            if isinstance(verdict, Verdict):
                return grader.decide(evidence, (), terms, verdict.variety)
        return decision

    with ThreadPoolExecutor(arbiter.config.concurrency) as callers:
        return list(callers.map(decide, fruit))


def _free_name(wanted: Path, taken: set[Path]) -> Path:
    """Never a photo's own name, nor one that this call has already written."""
    path, number = wanted.with_name(f"{wanted.stem}.graded.jpg"), 1
    while path.resolve() in taken:
        number += 1
        path = wanted.with_name(f"{wanted.stem}.graded-{number}.jpg")
    taken.add(path.resolve())
    return path
