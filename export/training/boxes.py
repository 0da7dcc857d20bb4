"""Photos with a label file each, as Ultralytics, Roboflow, CVAT and X-AnyLabeling export them."""

from __future__ import annotations

import re
from pathlib import Path
from typing import get_args

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from edge.errors import InputError
from edge.media.pictures import pictures_in
from edge.settings.documents import describe_faults
from edge.types import Floats
from export.training.folders import SPLIT_NAMES, split_groups
from export.training.items import Item, Split

Corners = tuple[float, ...]

# Exporters round, and so put a corner a little outside the picture.
SLACK = 0.01


def is_boxed_set(root: Path) -> bool:
    photos = list(pictures_in(root))
    return any(_labels_of(p) or "images" in p.relative_to(root).parts[:2] for p in photos)


def read_boxed_set(root: Path) -> dict[Split, list[Item]]:
    photos = list(pictures_in(root))
    if unlabelled := [photo for photo in photos if not _labels_of(photo)]:
        raise InputError(
            f"{len(unlabelled)} photos have no label file, such as {unlabelled[0]}. Add "
            f"{_places_for_labels(unlabelled[0])[0]}; for a photo without fruit, an empty one. "
            "Of the tools' formats, export YOLO or X-AnyLabeling's own."
        )
    paths = {split: [p for p in photos if _split_of(p, root) == split] for split in get_args(Split)}
    if not paths["val"]:
        spared = split_groups(paths["train"])
        train = spared["train"] + (spared["test"] if paths["test"] else [])
        paths = {"train": train, "val": spared["val"], "test": paths["test"] or spared["test"]}
    return {
        split: [Item(p, boxes=boxes_of(p)) for p in sorted(group)] for split, group in paths.items()
    }


def _split_of(photo: Path, root: Path) -> Split:
    """CVAT calls its folders obj_Train_data and the like."""
    folders = photo.relative_to(root).parts[:-1]
    names = (re.sub(r"^obj_(.+)_data$", r"\1", name.lower()) for name in folders)
    return next((SPLIT_NAMES[name] for name in names if name in SPLIT_NAMES), "train")


def _places_for_labels(photo: Path) -> list[Path]:
    images = next((folder for folder in photo.parents if folder.name == "images"), photo.parent)
    beside, inside = images.parent / "labels" / photo.relative_to(images), photo.parent / "labels"
    texts = (path.with_suffix(".txt") for path in (beside, photo, inside / photo.name))
    return [*texts, photo.with_suffix(".json")]


def _labels_of(photo: Path) -> Path | None:
    return next((path for path in _places_for_labels(photo) if path.is_file()), None)


def boxes_of(photo: Path) -> tuple[Corners, ...]:
    """Boxes in shares of the picture. Every class is fruit, and an outline the box round it."""
    if not (labels := _labels_of(photo)):
        raise InputError(f"{photo} has no label file. Add {_places_for_labels(photo)[0]}.")
    outlines = _drawn_outlines(labels) if labels.suffix == ".json" else _yolo_outlines(labels)
    return tuple(tuple(np.clip([*o.min(axis=0), *o.max(axis=0)], 0, 1).tolist()) for o in outlines)


def _yolo_outlines(labels: Path) -> list[Floats]:
    def outline(words: list[str]) -> Floats:
        points = np.array(words[1:], float).reshape(-1, 2)
        if len(points) < 2 or not (np.abs(points - 0.5) <= 0.5 + SLACK).all():
            raise ValueError
        return points[0] + np.outer((-0.5, 0.5), points[1]) if len(points) == 2 else points

    try:
        lines = labels.read_text("utf-8-sig").splitlines()
        return [outline(line.split()) for line in lines if line.strip()]
    except ValueError:
        raise InputError(
            f"{labels} is not in YOLO's format: a line for each box, with its class and then x, "
            "y, width and height from 0 to 1. Save it as UTF-8."
        ) from None


class _Shape(BaseModel):
    shape_type: str = Field(pattern="^(rectangle|rotation|polygon|circle)$")
    points: list[tuple[float, float]] = Field(min_length=2)


class _Drawing(BaseModel):
    shapes: list[_Shape]
    width: int = Field(gt=0, alias="imageWidth")
    height: int = Field(gt=0, alias="imageHeight")


def _drawn_outlines(labels: Path) -> list[Floats]:
    try:
        drawing = _Drawing.model_validate_json(labels.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        faults = describe_faults(error)[:300]
        raise InputError(f"{labels} is not a label file of X-AnyLabeling: {faults}.") from None
    outlines = []
    for shape in drawing.shapes:
        points = np.array(shape.points)
        if shape.shape_type == "circle":
            points = points[0] + np.outer((-1, 1), (1, 1)) * np.linalg.norm(points[1] - points[0])
        outlines.append(points / (drawing.width, drawing.height))
    return outlines
