"""Estimates how the grade model carries to other cameras, and to defects that it never saw."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

from edge.grading.grader import Grader
from edge.inspection.views import whole_view
from edge.simulator.blemishes import Painter
from edge.simulator.textures import noise, plain, shaded
from edge.system.terminal import progress
from edge.types import Floats, Picture
from export.training.augment import recoloured
from export.training.classifier_samples import Stage, painted
from export.training.datasets import Data
from export.training.evaluation.classifying import head_answer
from export.training.evaluation.scores import Result, classification_figures, interval, share
from export.training.items import cutout

STAGINGS = 3
DEFECTS_OF_EACH_KIND = 100


def restaged(grader: Grader, data: Data) -> Iterator[Result]:
    """Real fruit of the best and worst grades, with ground, framing, light and hue changed."""
    manifest, rng = grader.manifest, np.random.default_rng(0)
    best, worst, stage = data.grades[0], data.grades[-1], Stage(data, grader.inspector.side_px)
    items = [item for item in data.cutouts.items if item.grades in ((best,), (worst,))]
    for varieties in sorted({item.varieties for item in items if item.grades == (worst,)}):
        answers = []
        for item in progress(
            [i for i in items if i.varieties == varieties] * STAGINGS, "Restaging"
        ):
            fruit = recoloured(cutout(item.path), rng.uniform(-35, 35), rng.uniform(0.8, 1.15))
            view = whole_view(stage.staged(rng, fruit, None, 0.07)[0], grader.inspector.side_px)
            answers.append(
                head_answer(
                    grader, manifest.grader, data.grades, view, str(item.path), *item.grades
                )
            )
        passed = share(answer.said == best for answer in answers if answer.truth == best) or 0
        caught = share(answer.said != best for answer in answers if answer.truth == worst) or 0
        figures = {
            "best_graded_best": passed,
            "worst_graded_lower": caught,
            "balanced_accuracy": round((passed + caught) / 2, 3),
        }
        title = f"grade, restaged: {'/'.join(varieties)}"
        yield Result(title, figures | classification_figures(answers), answers)


def unseen_defects(grader: Grader, data: Data) -> Result:
    """How often the heat map peaks on a painted defect of a kind that training never paints."""
    rng, side_px = np.random.default_rng(0), grader.inspector.side_px
    sound = data.cutouts.where(lambda item: item.grades == data.grades[:1])
    stage, hits, cover = Stage(data, side_px), {}, []
    for painter in progress(UNSEEN_PAINTERS, "Painting"):
        hits[kind := painter.__name__.strip("_")] = on_it = list[bool]()
        while len(on_it) < DEFECTS_OF_EACH_KIND:
            size = ("medium", "bad")[len(on_it) % 2]
            fruit, marks = painted(rng, cutout(sound.draw(rng).path), size, painter, count=1)
            crop, defects = stage.staged(rng, fruit, None, 0.07, marks)
            if defects is None or not (marked := defects > 0.25).any():
                continue
            x, y = np.minimum(grader.grade_whole(crop).attention_peak_xy, side_px - 1).astype(int)
            hits[kind].append(bool(marked[y, x]))
            cover.append(marked.mean())
    every = [hit for some in hits.values() for hit in some]
    figures = {
        "defects": len(every),
        "peak_on_defect": share(every),
        "interval": interval(every),
        "by_chance": round(float(np.mean(cover)), 3),
        "by_kind": {kind: share(some) for kind, some in hits.items()},
    }
    return Result("heat map, on unseen kinds of defect", figures)


def _sunburn(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    parched = plain(skin.shape, np.multiply((120, 160, 190), rng.uniform(0.7, 1)))
    return shaded(parched, 0.6 + np.clip(depth * 1.5, 0, 0.5)), depth * 8


def _bore_hole(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    frass = 1 + 0.3 * noise(rng, skin.shape, 2)
    return shaded(
        plain(skin.shape, (40, 75, 120)), frass * np.clip(2.2 - depth * 4, 0.15, 1)
    ), depth * 10


def _ring_spot(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    rings = 0.8 + 0.35 * np.sin(depth * rng.uniform(12, 22))
    return shaded(plain(skin.shape, (50, 80, 115)), rings), depth * 8


def _soot(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    smudge = cv2.cvtColor(cv2.cvtColor(skin, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return shaded(smudge, 0.3 + 0.08 * noise(rng, skin.shape, 4, stretch=6)), np.minimum(
        depth * 5, 0.85
    )


UNSEEN_PAINTERS: tuple[Painter, ...] = (_sunburn, _bore_hole, _ring_spot, _soot)
