"""A catalogue joins many kinds of source into one data set: photos, cut-outs, things, grounds."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from edge.errors import InputError
from edge.media.pictures import SUFFIXES
from edge.settings.documents import Section
from export.training.boxes import boxes_of
from export.training.items import Item, Pool, Split, evenly_weighted

CATALOGUE_FILE = "catalogue.yaml"
BOXES_FILE = "boxes.jsonl"
HANDS_FOLDER = "_hands"

Heading = Literal["photos", "cutouts", "boxed", "singles", "things", "backgrounds"]
# The names that may be true of a file, or where in its path the one name stands.
Labelling = Literal["folder", "file"] | tuple[str, ...]


class Source(Section):
    files: tuple[str, ...]
    split: Literal["by_path", "by_folder", "by_file", "train"] = "by_path"
    variety: Labelling = ()
    grade: Labelling = ()
    weight: float = Field(default=1, gt=0)


class Catalogue(Section):
    grades: tuple[str, ...] = Field(min_length=2)
    credit: tuple[str, ...] = ()
    # Varieties that training never sees, so that evaluation shows how it carries to new fruit.
    leave_out: tuple[str, ...] = ()
    photos: tuple[Source, ...] = ()
    cutouts: tuple[Source, ...] = Field(min_length=1)
    boxed: tuple[Source, ...] = ()
    singles: tuple[Source, ...] = ()
    things: tuple[Source, ...] = ()
    backgrounds: tuple[Source, ...] = ()

    def pool(self, heading: Heading, root: Path, split: Split) -> Pool:
        if heading == "singles" and split == "train":
            return Pool()
        pool = Pool(
            weighted
            for source in getattr(self, heading)
            for weighted in evenly_weighted(_items(source, heading, root, split), source.weight)
        )
        return pool.where(
            lambda item: split != "train" or not {*item.varieties} & {*self.leave_out}
        )


def _items(source: Source, heading: Heading, root: Path, split: Split) -> Iterator[Item]:
    for pattern in source.files:
        pattern = pattern.replace("{split}", split)
        paths = sorted(root.glob(pattern))
        if not paths and split == "train":
            raise InputError(f"No file matches {root / pattern}. Check {root / CATALOGUE_FILE}.")
        for path in paths:
            if path.name == BOXES_FILE:
                yield from _model_boxed(path, source, single=heading == "singles")
            elif path.suffix.lower() in SUFFIXES and _in_split(path, source, split):
                varieties, grades = _labels(path, source.variety), _labels(path, source.grade)
                yield Item(path, varieties, grades, boxes_of(path) if heading == "boxed" else ())


def _in_split(path: Path, source: Source, split: Split) -> bool:
    if source.split in ("by_path", "train"):
        return source.split == "by_path" or split == "train"
    group = path.parent.name if source.split == "by_folder" else path.name
    return split == {0: "test", 1: "val"}.get(zlib.crc32(group.encode()) % 8, "train")


def _labels(path: Path, labelling: Labelling) -> tuple[str, ...]:
    if isinstance(labelling, tuple):
        return labelling
    return (path.parent.name if labelling == "folder" else path.stem,)


def _model_boxed(boxes_file: Path, source: Source, *, single: bool) -> Iterator[Item]:
    """A photo's one fruit as it was boxed, or the few in a heap that were outlined."""
    for line in boxes_file.read_text().splitlines():
        record = json.loads(line)
        if corners := record["boxes" if single else "outlined"]:
            path = Path(record["file"])
            boxes = np.array(corners)[:, :4] / np.tile(record["size"], 2)
            labels = _labels(path, source.variety), _labels(path, source.grade)
            yield Item(path, *labels, tuple(map(tuple, boxes)), complete=single)
