"""Training crops from folders of photos: whole, or cut round a fruit as the line will cut it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from edge.inspection.detection import FruitDetector, unnested
from edge.inspection.views import cut_view, whole_view
from edge.runtime.bundle import STARTER, Bundle
from edge.runtime.onnx_runner import OnnxRunner
from edge.runtime.runner import InputShapes
from edge.settings.config import DetectorConfig
from edge.types import Floats, Picture
from export.training.augment import photographed, random_window
from export.training.datasets import Data
from export.training.items import Item, photo

MAX_TURN_DEG = 15
CLEAR_SCORE = 0.5


@dataclass(frozen=True)
class Sample:
    crop_bgr: Picture
    # Any of these may be true. None of them: the crop shows no fruit.
    labels: tuple[str, ...]
    # Where the defects are, if that is known.
    defects: Floats | None = None


def as_taken(item: Item, side_px: int) -> Picture:
    return whole_view(photo(item.path), side_px).crop_bgr


def varied_window(rng: np.random.Generator, item: Item, side_px: int, least: float) -> Picture:
    """A turned and perhaps mirrored square, of at least this share of the photo's short side."""
    picture = photo(item.path)
    side = max(1, round(min(picture.shape[:2]) * rng.uniform(least, 1)))
    window, _ = random_window(rng, picture, (side, side), 1, max_turn_deg=MAX_TURN_DEG)
    return _perhaps_rephotographed(rng, whole_view(window, side_px).crop_bgr)


def varied_fruit(rng: np.random.Generator, item: Item, side_px: int, *, any_one: bool) -> Picture:
    """The photo's clearest fruit, or any one of them. Framing then gives no label away."""
    boxes = fruit_boxes(item.path)
    if not len(boxes):
        return varied_window(rng, item, side_px, least=0.9)
    box = boxes[rng.integers(len(boxes)) * any_one]
    crop = cut_view(photo(item.path), box, 1, side_px, rng.uniform(1, 1.25)).crop_bgr
    turned = np.rot90(crop, int(rng.integers(4)))[:, :: rng.choice((-1, 1))]
    return _perhaps_rephotographed(rng, np.ascontiguousarray(turned))


def _perhaps_rephotographed(rng: np.random.Generator, crop_bgr: Picture) -> Picture:
    return photographed(rng, crop_bgr, 0.04) if rng.random() < 0.7 else crop_bgr


@cache
def fruit_boxes(path: Path) -> Floats:
    found = _detector().in_photo(photo(path))
    found = found[found.scores >= CLEAR_SCORE]
    return found[unnested(found)].boxes_xyxy


@cache
def _detector() -> FruitDetector:
    starter = Bundle.open(STARTER)
    model = starter.manifest.detector
    runner = OnnxRunner(model.name, InputShapes.of(None), starter.read(model.onnx), threads=1)
    return FruitDetector(runner, DetectorConfig(photo_sides_px=(160, 320)))


class HeadPhotos:
    """Folders of grades, of ripeness or of damage."""

    def __init__(self, data: Data, side_px: int, labels: tuple[str, ...]) -> None:
        self._photos, self._side_px, self._best = data.photos, side_px, labels[0]

    def as_taken(self, most: int) -> list[Sample]:
        return [
            self._sample(as_taken(item, self._side_px), item) for item in self._photos.spread(most)
        ]

    def make(self, rng: np.random.Generator) -> Sample:
        item = self._photos.draw(rng)
        if rng.random() < 0.5:
            return self._sample(varied_fruit(rng, item, self._side_px, any_one=False), item)
        # Nearly whole, or the defect might be cut away.
        return self._sample(varied_window(rng, item, self._side_px, least=0.85), item)

    def _sample(self, crop_bgr: Picture, item: Item) -> Sample:
        clean = np.zeros(crop_bgr.shape[:2], np.float32) if self._best in item.grades else None
        return Sample(crop_bgr, item.grades, clean)
