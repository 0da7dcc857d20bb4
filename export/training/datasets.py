"""The catalogue: which files a training run draws on, with their labels and splits."""

from __future__ import annotations

import json
import zlib
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from edge.config import Section, read_yaml
from edge.errors import InputError
from edge.pictures import SUFFIXES, read_bgr
from edge.simulator.sprites import read_cutout, shrunk
from edge.types import Floats, Picture

BOXES_FILE = "boxes.jsonl"
HANDS_FOLDER = "_hands"
STARTER_CATALOGUE = Path(__file__).with_name("starter.yaml")
MAX_PHOTO_SIDE_PX = 800

Split = Literal["train", "val", "test"]
Role = Literal["photos", "cutouts", "boxed", "singles", "things", "backgrounds"]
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
    photos: tuple[Source, ...] = ()
    cutouts: tuple[Source, ...] = ()
    boxed: tuple[Source, ...] = ()
    singles: tuple[Source, ...] = ()
    things: tuple[Source, ...] = ()
    backgrounds: tuple[Source, ...] = ()


@dataclass(frozen=True)
class Item:
    path: Path
    varieties: tuple[str, ...] = ()
    grades: tuple[str, ...] = ()
    # Only for boxed photos: corners as shares of the picture, and whether every fruit has a box.
    boxes: tuple[tuple[float, ...], ...] = ()
    complete: bool = True


class Pool:
    """Items to draw from: sources by their weight, and classes evenly within a source."""

    def __init__(self, weighted: list[tuple[Item, float]]) -> None:
        self._weighted = weighted
        self.items = [item for item, _ in weighted]
        self._cumulative = list(accumulate(weight for _, weight in weighted))

    def draw(self, rng: np.random.Generator) -> Item:
        return self.items[bisect(self._cumulative, rng.random() * self._cumulative[-1])]

    def draw_sharp(self, rng: np.random.Generator, min_side_px: float) -> Item:
        """Prefers a cut-out that is large enough not to turn into a blur."""
        item = self.draw(rng)
        for _ in range(2):
            if max(cutout(item.path).shape[:2]) < min_side_px:
                item = self.draw(rng)
        return item

    def where(self, wanted: Callable[[Item], bool]) -> Pool:
        return Pool([(item, weight) for item, weight in self._weighted if wanted(item)])

    def __len__(self) -> int:
        return len(self.items)


class Data:
    """One split of a catalogue."""

    def __init__(self, catalogue_file: Path, root: Path, split: Split) -> None:
        self.catalogue = read_yaml(catalogue_file, Catalogue)
        self._root, self._split = root, split
        self.photos = self._pool("photos")
        self.cutouts = self._pool("cutouts")
        self.boxed = self._pool("boxed")
        self.singles = Pool([]) if split == "train" else self._pool("singles")
        self.things = self._pool("things")
        self.backgrounds = self._pool("backgrounds")
        if split == "train" and not self.cutouts:
            raise InputError(f"{catalogue_file} lists no cutouts. Make some with edge-train label.")

    @cached_property
    def varieties(self) -> tuple[str, ...]:
        items = self.photos.items + self.cutouts.items
        return tuple(sorted({name for item in items for name in item.varieties}))

    def _pool(self, role: Role) -> Pool:
        weighted = []
        for source in getattr(self.catalogue, role):
            classes = defaultdict(list)
            for item in self._items(source, role):
                classes[item.varieties, item.grades].append(item)
            for items in classes.values():
                weighted += [(item, source.weight / len(classes) / len(items)) for item in items]
        return Pool(weighted)

    def _items(self, source: Source, role: Role) -> Iterator[Item]:
        for pattern in source.files:
            pattern = pattern.replace("{split}", self._split)
            paths = sorted(self._root.glob(pattern))
            if not paths and self._split == "train":
                raise InputError(f"No file matches {self._root / pattern}. Check --data.")
            for path in paths:
                if path.name == BOXES_FILE:
                    yield from _model_boxed(path, source, single=role == "singles")
                elif path.suffix.lower() in SUFFIXES and self._in_split(path, source):
                    varieties, grades = _labels(path, source.variety), _labels(path, source.grade)
                    yield Item(
                        path, varieties, grades, _yolo_boxes(path) if role == "boxed" else ()
                    )

    def _in_split(self, path: Path, source: Source) -> bool:
        if source.split in ("by_path", "train"):
            return source.split == "by_path" or self._split == "train"
        group = path.parent.name if source.split == "by_folder" else path.name
        return self._split == {0: "test", 1: "val"}.get(zlib.crc32(group.encode()) % 8, "train")


def _labels(path: Path, labelling: Labelling) -> tuple[str, ...]:
    if isinstance(labelling, tuple):
        return labelling
    return (path.parent.name if labelling == "folder" else path.stem,)


def _yolo_boxes(photo: Path) -> tuple[tuple[float, ...], ...]:
    labels = photo.parents[2] / "labels" / photo.parent.name / f"{photo.stem}.txt"
    rows = np.array(labels.read_text().split(), float).reshape(-1, 5)
    centres, halves = rows[:, 1:3], rows[:, 3:] / 2
    return tuple(map(tuple, np.hstack([centres - halves, centres + halves])))


def _model_boxed(boxes_file: Path, source: Source, *, single: bool) -> Iterator[Item]:
    """A photo's one fruit as it was boxed, or the few in a heap that were outlined."""
    for line in boxes_file.read_text().splitlines():
        record = json.loads(line)
        if corners := record["boxes" if single else "outlined"]:
            path = Path(record["file"])
            boxes = np.array(corners)[:, :4] / np.tile(record["size"], 2)
            labels = _labels(path, source.variety), _labels(path, source.grade)
            yield Item(path, *labels, tuple(map(tuple, boxes)), complete=single)


def boxes_px(item: Item) -> Floats:
    return np.asarray(np.reshape(item.boxes, (-1, 4)) * (photo(item.path).shape[1::-1] * 2))


@cache
def photo(path: Path) -> Picture:
    return shrunk(read_bgr(path), MAX_PHOTO_SIDE_PX)


cutout = cache(read_cutout)
