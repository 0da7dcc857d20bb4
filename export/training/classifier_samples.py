"""Endless training crops for the classifiers.

Fruit is cut out and laid on new grounds at new sizes, so that neither the background nor the
framing of a data set can give its label away.
"""

from __future__ import annotations

import cv2
import numpy as np

from edge.errors import InputError
from edge.inspection.views import cut_view, whole_view
from edge.simulator import drawn
from edge.simulator.blemishes import RADIUS_BY_GRADE, Painter, paint_blemish
from edge.simulator.sprites import place, shrunk
from edge.simulator.textures import blended, noise
from edge.system.terminal import progress
from edge.types import Floats, Picture
from export.checkpoints import Design
from export.training.augment import (
    log_uniform,
    photographed,
    recoloured,
    relit,
    shrivelled,
    with_flush,
    with_peel,
    with_stem,
)
from export.training.datasets import Data
from export.training.items import Pool, boxes_px, cutout, photo
from export.training.photo_samples import HeadPhotos, Sample, as_taken, varied_fruit, varied_window
from export.training.scenery import any_shadow, ground, look_alike, surface

STAGE_TO_FRUIT = 1.6
VAL_CROPS = 400


def samples_for(
    data: Data, design: Design, *, real_only: bool = False
) -> VarietySamples | GradeSamples | HeadPhotos:
    """`real_only` leaves out all that is drawn or painted, and all that is no fruit."""
    side_px = design.side_px or 0
    if design.role in ("variety", "encoder"):
        return VarietySamples(data, side_px, real_only=real_only)
    if data.layout == "catalogue":
        return GradeSamples(data, side_px, real_only=real_only)
    return HeadPhotos(data, side_px, design.labels)


def fixed_samples(
    data: Data, design: Design, count: int, seed: int = 0, *, real_only: bool = False
) -> list[Sample]:
    """The photos of class folders as they were taken, and then varied crops up to the count."""
    samples = samples_for(data, design, real_only=real_only)
    taken = samples.as_taken(count)
    rng = np.random.default_rng(seed)
    return taken + [samples.make(rng) for _ in progress(range(len(taken), count), "Cropping")]


class Stage:
    def __init__(self, data: Data, side_px: int, *, real_only: bool = False) -> None:
        self._data, self._side_px, self._real_only = data, side_px, real_only

    def as_taken(self, most: int) -> list[Sample]:
        items = self._data.photos.spread(most) if self._data.layout == "classes" else []
        return [Sample(as_taken(item, self._side_px), item.varieties) for item in items]

    def staged(
        self,
        rng: np.random.Generator,
        subject: Picture,
        neighbour: Picture | None,
        colour_drift: float,
        maps: Floats | None = None,
    ) -> tuple[Picture, Floats | None]:
        """A crop of the subject, framed as a detector or a photographer might.

        Up to three maps of the subject, in the last axis, take the same way.
        """
        length_px = log_uniform(rng, 44, self._side_px * 1.5)
        loose = rng.random() < 0.2
        stage_px = int(
            length_px * (rng.uniform(1.1, 2) if loose else rng.uniform(1, STAGE_TO_FRUIT))
        )
        scene = ground(rng, self._data, (stage_px, stage_px))
        middle = stage_px / 2 + rng.uniform(-0.3, 0.3, 2) * (stage_px - length_px)
        shadow = any_shadow(rng)
        for _ in range(0 if loose else rng.choice(4, p=(0.7, 0.1, 0.1, 0.1))):
            if neighbour is None:
                break
            bearing = rng.uniform(0, 2 * np.pi)
            beside = middle + length_px * rng.uniform(0.85, 1.1) * np.array(
                [np.cos(bearing), np.sin(bearing)]
            )
            place(scene, neighbour, beside, length_px, rng.uniform(0, 360), shadow)
        angle_deg = rng.uniform(0, 360)
        lit = relit(rng, subject) if rng.random() < 0.6 else subject
        placed = place(scene, lit, middle, length_px, angle_deg, shadow)
        box, margin = np.array([0.0, 0.0, stage_px, stage_px]), 1.0
        if placed and not loose:
            box = placed.box_xyxy + rng.normal(0, 0.025, 4) * length_px
            box, margin = np.clip(box, 0, stage_px), rng.uniform(0.9, 1.25)
        crop = cut_view(photographed(rng, scene, colour_drift), box, 1, self._side_px, margin)
        if maps is None:
            return crop.crop_bgr, None
        marks, stage, count = np.zeros_like(subject), np.zeros_like(scene), maps.shape[2]
        marks[..., :count], marks[..., 3] = maps * 255, subject[..., 3]
        padding = cut_view(stage, box, 1, self._side_px, margin).crop_bgr
        place(stage, marks, middle, length_px, angle_deg, shadow=None)
        marked = cut_view(stage, box, 1, self._side_px, margin).crop_bgr - padding
        return crop.crop_bgr, marked[..., :count].astype(np.float32) / 255


class VarietySamples(Stage):
    def __init__(self, data: Data, side_px: int, *, real_only: bool = False) -> None:
        super().__init__(data, side_px, real_only=real_only)
        self._cutouts = data.cutouts.where(lambda item: bool(item.varieties))
        self._boxed = data.boxed.where(lambda item: bool(item.varieties and item.boxes))
        self._drawable = [name for name in drawn.KINDS if name in data.varieties and not real_only]

    def make(self, rng: np.random.Generator) -> Sample:
        if not self._real_only and rng.random() < (0.2 if self._cutouts else 0.08):
            return self._no_fruit(rng)
        kind = rng.uniform(0.2, 1)
        if not self._cutouts:
            return self._of_photo(rng, one_fruit=kind > 0.85)
        if kind < 0.48 and self._data.photos:
            return self._of_photo(rng)
        if kind < 0.57 and self._boxed:
            item = self._boxed.draw(rng)
            box = rng.choice(boxes_px(item))
            view = cut_view(photo(item.path), box, 1, self._side_px, rng.uniform(1, 1.3))
            turned = np.ascontiguousarray(np.rot90(view.crop_bgr, int(rng.integers(4))))
            return Sample(photographed(rng, turned, 0.04), item.varieties)
        varieties: tuple[str, ...]
        if kind < 0.61 and self._drawable:
            variety = str(rng.choice(self._drawable))
            skin, _ = drawn.draw_skin(rng, variety, str(rng.choice(("good", "medium", "bad"))))
            fruit, varieties = drawn.view_of(skin, variety, rng.random()), (variety,)
        else:
            item = self._cutouts.draw(rng)
            fruit, varieties = _mirrored(rng, cutout(item.path)), item.varieties
            if rng.random() < 0.15 and not self._real_only:
                fruit, _ = painted(rng, fruit, "bad")
            if rng.random() < 0.06 and not self._real_only:
                fruit = shrivelled(rng, fruit)
        fruit = recoloured(fruit, rng.normal(0, 2.5), rng.uniform(0.8, 1.15), rng.uniform(0.8, 1.2))
        return Sample(self.staged(rng, fruit, fruit, 0.04)[0], varieties)

    def _of_photo(self, rng: np.random.Generator, *, one_fruit: bool = False) -> Sample:
        item = self._data.photos.draw(rng)
        if one_fruit:
            return Sample(varied_fruit(rng, item, self._side_px, any_one=True), item.varieties)
        return Sample(varied_window(rng, item, self._side_px, least=0.5), item.varieties)

    def _no_fruit(self, rng: np.random.Generator) -> Sample:
        """Often small and soft, as many of the fruit are, or any blur would pass for a fruit."""
        if rng.random() < 0.6:
            side = int(log_uniform(rng, 14, 160))
            patches = [surface(rng, self._data, (side, side)) for _ in range(6)]
            if rng.random() < 0.4:
                # Parts of things: a petal or a fingertip is more like a fruit than the whole is.
                thing = look_alike(rng, self._data)
                for patch in patches:
                    centre = side * rng.uniform(-0.8, 1.8, 2)
                    place(patch, thing, centre, side * rng.uniform(2, 4), rng.uniform(0, 360))
            patch = photographed(rng, max(patches, key=_blob_strength), 0.06)
            return Sample(whole_view(patch, self._side_px).crop_bgr, ())
        thing = shrunk(look_alike(rng, self._data), log_uniform(rng, 20, 300))
        return Sample(self.staged(rng, thing, look_alike(rng, self._data), 0.06)[0], ())


class GradeSamples(Stage):
    """Real fruit of each grade, and the best grade's fruit with defects painted on."""

    def __init__(self, data: Data, side_px: int, *, real_only: bool = False) -> None:
        super().__init__(data, side_px, real_only=real_only)
        self._grades = data.grades
        self._pools = [_of_grade(data, grade) for grade in self._grades]
        for rank, grade in enumerate(self._grades):
            if not self._pools[rank] and (rank == 0 or grade not in RADIUS_BY_GRADE):
                raise InputError(f"The catalogue has no cutouts of grade '{grade}'. Add some.")
        # Telling the best from the worst matters most, and has the most real examples.
        shares = np.array([1, *[0.35] * (len(self._grades) - 2), 1])
        shares *= [bool(pool) or not real_only for pool in self._pools]
        self._shares = shares / shares.sum()

    def make(self, rng: np.random.Generator) -> Sample:
        rank = int(rng.choice(len(self._grades), p=self._shares))
        fruit, defects = self._fruit(rng, rank)
        neighbour = cutout(self._pools[0].draw(rng).path)
        maps = None if defects is None else defects[..., None]
        crop, maps = self.staged(rng, fruit, neighbour, 0.07, maps)
        return Sample(crop, (self._grades[rank],), None if maps is None else maps[..., 0])

    def _fruit(self, rng: np.random.Generator, rank: int) -> tuple[Picture, Floats | None]:
        grade, worst = self._grades[rank], rank == len(self._grades) - 1
        paintable = grade in RADIUS_BY_GRADE and not self._real_only
        if rng.random() < 0.14 and (paintable or (rank == 0 and not self._real_only)):
            variety, turns = str(rng.choice(list(drawn.KINDS))), rng.random()
            skin, blemished = drawn.draw_skin(rng, variety, grade)
            return drawn.view_of(skin, variety, turns), drawn.wrapped(blemished, variety, turns)
        real = not paintable or (self._pools[rank] and rng.random() < (0.42 if worst else 0.15))
        fruit = _mirrored(
            rng,
            cutout(self._pools[rank if real else 0].draw_sharp(rng, rng.choice((70, 120))).path),
        )
        hue_deg = rng.uniform(-40, 35) if rng.random() < 0.55 else rng.normal(0, 4)
        fruit = recoloured(fruit, hue_deg, rng.uniform(0.7, 1.2), rng.uniform(0.7, 1.2))
        if rng.random() < 0.2:
            fruit = with_flush(rng, fruit)
        if rng.random() < 0.3:
            fruit = with_peel(rng, fruit)
        if rng.random() < 0.2:
            fruit = with_stem(rng, fruit)
        if real:
            return fruit, np.zeros(fruit.shape[:2], np.float32) if rank == 0 else None
        if worst and self._pools[rank] and rng.random() < 0.3:
            spoilt, defects = grafted(fruit, cutout(self._pools[rank].draw(rng).path))
            if defects.mean() > 0.08:
                return spoilt, defects
        kind = rng.random()
        if worst and kind < 0.1:
            browned = recoloured(
                fruit, rng.uniform(-15, 5), rng.uniform(0.5, 1), rng.uniform(0.5, 0.9)
            )
            return shrivelled(rng, browned), None
        if worst and kind < 0.22:
            return painted(rng, fruit, "medium", count=int(rng.integers(5, 14)))
        if kind > 0.8:
            return painted(rng, fruit, grade, texture_painter(self._data))
        return painted(rng, fruit, grade)


def texture_painter(data: Data) -> Painter:
    """Real defects are more various than any list of painters, but seldom vivid."""

    def with_any_texture(
        rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
    ) -> tuple[Picture, Floats]:
        texture = surface(rng, data, depth.shape[:2])
        texture = recoloured(texture, 0, rng.uniform(0, 0.5))
        tint = ((30, 55, 90), (25, 28, 35), (170, 180, 180), (90, 115, 95))[rng.integers(4)]
        contrast = rng.uniform(20, 45) / (texture.std() + 8)
        paint = np.clip((texture - texture.mean((0, 1))) * contrast + tint, 0, 255).astype(np.uint8)
        holes = noise(rng, depth.shape, radius_px * rng.uniform(0.2, 0.8)) + rng.uniform(0.5, 2.5)
        return paint, np.minimum(np.minimum(depth * 8, holes * 2), rng.uniform(0.65, 1.2))

    return with_any_texture


def _of_grade(data: Data, grade: str) -> Pool:
    return data.cutouts.where(lambda item: grade in item.grades)


def _blob_strength(patch_bgr: Picture) -> float:
    """How far the middle stands out from all round it: what draws a detector's false alarms."""
    ninths = cv2.resize(patch_bgr, (3, 3), interpolation=cv2.INTER_AREA).reshape(9, 3).astype(float)
    return float(np.sort(np.linalg.norm(ninths - ninths[4], axis=1))[2])


def _mirrored(rng: np.random.Generator, fruit: Picture) -> Picture:
    return np.ascontiguousarray(shrunk(fruit, 200)[:, :: rng.choice((-1, 1))])


def painted(
    rng: np.random.Generator,
    fruit: Picture,
    grade: str,
    painter: Painter | None = None,
    count: int = 0,
) -> tuple[Picture, Floats]:
    """Paints at the cut-out's own sharpness, or a crisp patch on a soft fruit would be the clue."""
    skin, alpha = np.ascontiguousarray(fruit[..., :3]), fruit[..., 3]
    inland = cv2.distanceTransform(np.pad(alpha // 128, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    sites = np.argwhere(inland >= 0.3 * inland.max())
    diameter_px = 2 * np.sqrt((alpha > 127).sum() / np.pi)
    defects = np.zeros(alpha.shape, np.float32)
    for _ in range(count or rng.choice((1, 1, 1, 2))):
        radius_px = max(2, diameter_px * rng.uniform(*RADIUS_BY_GRADE[grade]))
        skin, opacity = paint_blemish(rng, skin, rng.choice(sites)[::-1], radius_px, painter)
        defects = np.maximum(defects, opacity)
    return np.dstack([skin, alpha]), defects


def grafted(fruit: Picture, donor: Picture) -> tuple[Picture, Floats]:
    """Moves a real fruit's defects, found by their want of its healthy colour, onto another."""
    donor = cv2.resize(donor, fruit.shape[1::-1], interpolation=cv2.INTER_AREA)
    donor_bgr = np.ascontiguousarray(donor[..., :3])
    chroma = np.ptp(donor_bgr, axis=2).astype(np.float32)
    healthy = np.percentile(chroma[donor[..., 3] > 127], 85) + 1
    # The rim of any fruit is dull from shade alone.
    inland = cv2.distanceTransform(np.pad(donor[..., 3] // 128, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    middle = np.clip(inland / inland.max() * 5 - 0.8, 0, 1)
    opacity = cv2.blur(np.clip((0.68 - chroma / healthy) * 7, 0, 1) * middle, (3, 3))
    skin = blended(np.ascontiguousarray(fruit[..., :3]), donor_bgr, opacity)
    return np.dstack([skin, fruit[..., 3]]), opacity * (fruit[..., 3] > 127)
