"""Endless crops for the skin model: real fruit with marks painted on, whose masks are exact."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from edge.inspection.views import MARGIN, cut_view
from edge.media.pictures import resized
from edge.simulator import drawn
from edge.simulator.blemishes import DECAY_PAINTERS, PAINTERS, Painter, paint_blemish
from edge.simulator.sprites import shrunk
from edge.types import Floats, Picture
from export.training.augment import (
    log_uniform,
    photographed,
    recoloured,
    with_flush,
    with_peel,
    with_stem,
)
from export.training.classifier_samples import Stage, grafted, texture_painter
from export.training.datasets import Data
from export.training.items import Pool, cutout, photo
from export.training.marks import COSMETIC, DECAYED
from export.training.photo_samples import fruit_boxes

UNKNOWN = -1


@dataclass(frozen=True)
class SkinSample:
    crop_bgr: Picture
    # Fruit, blemish and decay in the last axis, at half the crop's side: 0 to 1, or UNKNOWN.
    masks: Floats
    # It has real defects, of which nobody has said where they are.
    spoilt: bool = False
    # Fruit in a shop has stickers and marks of its own, so its word on sound skin counts less.
    trust: float = 1


class SkinSamples(Stage):
    def __init__(self, data: Data, side_px: int) -> None:
        super().__init__(data, side_px)
        best, worst = data.grades[0], data.grades[-1]
        self._sound, self._spoilt, self._sound_photos, self._spoilt_photos = (
            pool.where(lambda item: grade in item.grades)  # noqa: B023 - it is called at once
            for pool in (data.cutouts, data.photos)
            for grade in (best, worst)
        )
        textured = [texture_painter(data)] * 2
        self._painters: tuple[Painter, ...] = (*PAINTERS, *COSMETIC, *DECAYED, *textured)

    def make(self, rng: np.random.Generator) -> SkinSample:
        kind = rng.random()
        if kind < 0.2 and self._sound_photos:
            return self._of_photo(rng, self._sound_photos)
        if kind < 0.235 and self._spoilt_photos:
            return self._of_photo(rng, self._spoilt_photos)
        spoilt = kind < 0.29 and bool(self._spoilt)
        fruit = self._varied(rng, self._spoilt if spoilt else self._sound)
        if kind > 0.96:
            variety = str(rng.choice(list(drawn.KINDS)))
            fruit = drawn.view_of(drawn.draw_skin(rng, variety, "good")[0], variety, rng.random())
        fruit, marks = self._marked(rng, fruit, 0 if spoilt else 0.78)
        maps = np.dstack([np.ones(fruit.shape[:2]), marks])
        crop, masks = self.staged(rng, fruit, cutout(self._sound.draw(rng).path), 0.07, maps)
        return self._sample(crop, np.asarray(masks), spoilt)

    def _varied(self, rng: np.random.Generator, pool: Pool) -> Picture:
        fruit = shrunk(cutout(pool.draw(rng).path), 150)[:, :: rng.choice((-1, 1))]
        hue_deg = rng.uniform(-40, 40) if rng.random() < 0.5 else rng.normal(0, 4)
        fruit = recoloured(fruit, hue_deg, rng.uniform(0.7, 1.2), rng.uniform(0.75, 1.35))
        for change, chance in ((with_flush, 0.15), (with_peel, 0.2), (with_stem, 0.12)):
            fruit = change(rng, fruit) if rng.random() < chance else fruit
        return fruit

    def _of_photo(self, rng: np.random.Generator, pool: Pool) -> SkinSample:
        """A round fruit as it was photographed. Only its middle is known to be fruit."""
        while not len(boxes := _round_fruit((item := pool.draw(rng)).path)):
            pass
        spoilt, side = pool is self._spoilt_photos, self._side_px
        box, margin = boxes[rng.integers(min(len(boxes), 1 if spoilt else 4))], rng.uniform(1, 1.25)
        crop = cut_view(photo(item.path), box, 1, side, margin).crop_bgr
        across, down = (box[2:] - box[:2]) / max(box[2:] - box[:2]) / margin
        y, x = np.ogrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
        reach = np.hypot(x / across, y / down)
        crop = recoloured(crop, rng.uniform(-35, 35) * (rng.random() < 0.3))
        inner = np.dstack([crop, (reach < 0.85).astype(np.uint8) * 255])
        inner, marks = self._marked(rng, inner, 0 if spoilt else 0.6, largest=0.08)
        fruit = np.select([reach < 0.82, reach > MARGIN + 0.1], [1, 0], UNKNOWN)
        turns = int(rng.integers(4))
        crop = np.ascontiguousarray(np.rot90(inner[..., :3], turns))
        masks = np.rot90(np.dstack([fruit, marks]), turns)
        sample = self._sample(photographed(rng, crop, 0.05), masks, spoilt)
        return replace(sample, trust=0.3) if item.varieties else sample

    def _marked(
        self, rng: np.random.Generator, fruit: Picture, chance: float, largest: float = 0.55
    ) -> tuple[Picture, Floats]:
        """The fruit, perhaps with marks, and the maps of all marks and of the decayed ones."""
        marks = np.zeros((*fruit.shape[:2], 2), np.float32)
        if rng.random() >= chance:
            return fruit, marks
        if self._spoilt and largest > 0.1 and rng.random() < 0.08:
            fruit, opacity = grafted(fruit, cutout(self._spoilt.draw(rng).path))
            return fruit, np.dstack([_covered(opacity)] * 2)
        skin, alpha = np.ascontiguousarray(fruit[..., :3]), fruit[..., 3]
        inland = cv2.distanceTransform(np.pad(alpha // 128, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
        sites = np.argwhere(inland >= 0.2 * inland.max())
        for _ in range(count := rng.choice((1, 1, 1, 2, 3))):
            area_px = (alpha > 127).sum() * log_uniform(rng, 0.008, largest / count)
            painter = self._painters[rng.integers(len(self._painters))]
            centre, radius_px = rng.choice(sites)[::-1], max(2, np.sqrt(area_px / np.pi))
            skin, opacity = paint_blemish(rng, skin, centre, radius_px, painter)
            decayed = painter in (*DECAY_PAINTERS, *DECAYED)
            marks = np.maximum(marks, _covered(opacity)[..., None] * (1, decayed))
        return np.dstack([skin, alpha]), marks

    def _sample(self, crop_bgr: Picture, masks: Floats, spoilt: bool) -> SkinSample:
        small = resized(masks.astype(np.float32), self._side_px // 2, self._side_px // 2)
        if spoilt:
            small[..., 1:] = np.where(small[..., :1] == 0, 0, UNKNOWN)
        return SkinSample(crop_bgr, small, spoilt)


def _round_fruit(path: Path) -> Floats:
    """The boxes of fruit that is round and not tiny. A box round all the photo is a heap's."""
    boxes = fruit_boxes(path)
    least, most = np.sort(boxes[:, 2:] - boxes[:, :2]).T
    is_round = (most < 1.45 * least) & (least > 45)
    return np.asarray(boxes[is_round & (most < 0.9 * min(photo(path).shape[:2]))])


def _covered(opacity: Floats) -> Floats:
    return np.asarray(np.clip(opacity * 4 - 1.1, 0, 1))
