"""Labelled picture files, and pools to draw them from."""

from __future__ import annotations

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Literal

import numpy as np

from edge.media.pictures import read_bgr
from edge.simulator.sprites import read_cutout, shrunk
from edge.types import Floats, Picture

MAX_PHOTO_SIDE_PX = 800

Split = Literal["train", "val", "test"]


@dataclass(frozen=True)
class Item:
    path: Path
    varieties: tuple[str, ...] = ()
    grades: tuple[str, ...] = ()
    # Only for boxed photos: corners as shares of the picture, and whether every fruit has a box.
    boxes: tuple[tuple[float, ...], ...] = ()
    complete: bool = True


class Pool:
    """Items to draw from, each by its weight."""

    def __init__(self, weighted: Iterable[tuple[Item, float]] = ()) -> None:
        self._weighted = list(weighted)
        self.items = [item for item, _ in self._weighted]
        self._cumulative = list(accumulate(weight for _, weight in self._weighted))

    def draw(self, rng: np.random.Generator) -> Item:
        return self.items[bisect(self._cumulative, rng.random() * self._cumulative[-1])]

    def draw_sharp(self, rng: np.random.Generator, min_side_px: float) -> Item:
        """Prefers a cut-out that is large enough not to turn into a blur."""
        item = self.draw(rng)
        for _ in range(2):
            if max(cutout(item.path).shape[:2]) < min_side_px:
                item = self.draw(rng)
        return item

    def spread(self, most: int) -> list[Item]:
        """All items, or so many at even steps."""
        return self.items[:: max(1, math.ceil(len(self) / most))]

    def where(self, wanted: Callable[[Item], bool]) -> Pool:
        return Pool((item, weight) for item, weight in self._weighted if wanted(item))

    def __len__(self) -> int:
        return len(self.items)


def evenly_weighted(items: Iterable[Item], total: float = 1) -> list[tuple[Item, float]]:
    """Shares the weight equally among the classes, however many items each has."""
    classes = defaultdict(list)
    for item in items:
        classes[item.varieties, item.grades].append(item)
    return [
        (item, total / len(classes) / len(alike)) for alike in classes.values() for item in alike
    ]


def boxes_px(item: Item) -> Floats:
    return np.asarray(np.reshape(item.boxes, (-1, 4)) * (photo(item.path).shape[1::-1] * 2))


@lru_cache(maxsize=3000)
def photo(path: Path) -> Picture:
    return shrunk(read_bgr(path), MAX_PHOTO_SIDE_PX)


cutout = lru_cache(maxsize=10_000)(read_cutout)
