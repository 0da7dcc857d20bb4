"""Grades photo files. One that cannot be read does not stop the rest."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge.errors import InputError
from edge.overlay import Overlay
from edge.pictures import pictures_in, read_bgr, write_picture
from edge.pipeline import Grader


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
    grader: Grader, paths: Sequence[str], *, whole: bool, out: Path | None
) -> Iterator[dict[str, Any]]:
    """For each file, its fruit or its error."""
    overlay, photos = Overlay(grader.bundle.manifest.grades), list(_photos(paths))
    taken = {Path(photo.given).resolve() for photo in photos} if out else set()
    for photo in photos:
        try:
            if os.path.isdir(photo.given):
                raise InputError(f"There are no pictures in {photo.given}. Check the folder.")
            image_bgr = read_bgr(Path(photo.given))
        except InputError as error:
            yield {"file": photo.given, "error": str(error)}
            continue
        decisions = [grader.grade_whole(image_bgr)] if whole else grader.grade_photo(image_bgr)
        if out:
            write_picture(
                _free_name(out / photo.relative, taken), overlay.on_photo(image_bgr, decisions)
            )
        height, width = image_bgr.shape[:2]
        fruits = [decision.as_json() for decision in decisions]
        yield {"file": photo.given, "width": width, "height": height, "fruits": fruits}


def _free_name(wanted: Path, taken: set[Path]) -> Path:
    """Never a photo's own name, nor one that this call has already written."""
    path, number = wanted.with_name(f"{wanted.stem}.graded.jpg"), 1
    while path.resolve() in taken:
        number += 1
        path = wanted.with_name(f"{wanted.stem}.graded-{number}.jpg")
    taken.add(path.resolve())
    return path
