"""Scores the detector alone, and the whole grader on photos of one fruit."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edge.grading.grader import Grader
from edge.media.boxes import ious
from edge.simulator.sprites import place, shrunk
from edge.system.terminal import progress
from edge.types import Decision, Detections, Floats, Picture
from export.training.augment import log_uniform, random_window
from export.training.datasets import Data
from export.training.detector_samples import SceneMaker
from export.training.evaluation.scores import Result, share
from export.training.items import Item, Pool, boxes_px, cutout, photo

MIN_IOU = 0.5
FAINTEST_SCORE = 0.01
COMPOSITES, COMPOSITE_SHAPE = 300, (256, 448)
SCENE_SHAPE = (720, 960)
SHRUNK_SIDE_PX = (56, 400)


def on_boxed_photos(grader: Grader, data: Data) -> Result:
    items = [item for item in data.boxed.items if item.complete]
    scenes = ((photo(item.path), boxes_px(item)) for item in progress(items, "Boxed photos"))
    return Result(f"detector: {data.root}", _precisions(grader, scenes))


def on_composites(grader: Grader, data: Data) -> Result:
    maker, rng = SceneMaker(replace(data, boxed=Pool())), np.random.default_rng(0)
    made = (maker.make(rng, COMPOSITE_SHAPE) for _ in progress(range(COMPOSITES), "Composites"))
    scenes = ((scene.image_bgr, scene.boxes_xyxy) for scene in made)
    return Result("detector, on composites of held-out cut-outs", _precisions(grader, scenes))


def recall_on_boxed_photos(grader: Grader, data: Data) -> float:
    hits = [
        (
            ious(boxes_px(item), grader.detector.in_frame(photo(item.path)).boxes_xyxy) >= MIN_IOU
        ).any(1)
        for item in data.boxed.items
    ]
    return float(np.concatenate(hits).mean())


def _precisions(grader: Grader, scenes: Iterable[tuple[Picture, Floats]]) -> dict[str, float]:
    pairs = [
        (grader.detector.in_frame(image, min_score=FAINTEST_SCORE), boxes)
        for image, boxes in scenes
    ]
    by_iou = [average_precision(pairs, iou) for iou in np.linspace(0.5, 0.95, 10)]
    return {
        "pictures": len(pairs),
        "fruit": sum(len(boxes) for _, boxes in pairs),
        "map_50": round(by_iou[0], 3),
        "map_50_95": round(float(np.mean(by_iou)), 3),
    }


def average_precision(pairs: Sequence[tuple[Detections, Floats]], min_iou: float) -> float:
    """COCO's: boxes claim fruit from the best score down, and precision is read at 101 recalls."""
    scored = []
    for found, truth in pairs:
        overlap, free = ious(found.boxes_xyxy, truth), np.ones(len(truth), bool)
        for index in np.argsort(-found.scores):
            if hit := bool((overlap[index] * free).max(initial=0) >= min_iou):
                free[(overlap[index] * free).argmax()] = False
            scored.append((found.scores[index], hit))
    hits = np.cumsum([hit for _, hit in sorted(scored, key=lambda pair: -pair[0])])
    precision = hits / np.arange(1, len(hits) + 1)
    recall = hits / max(1, sum(len(truth) for _, truth in pairs))
    return float(np.mean([precision[recall >= r].max(initial=0) for r in np.linspace(0, 1, 101)]))


def single_fruit(grader: Grader, data: Data) -> Iterator[Result]:
    sets: dict[str, list[Item]] = defaultdict(list)
    for item in data.singles.items:
        sets["/".join(item.varieties)].append(item)
    for name, items in sets.items():
        yield Result(f"single fruit: {name}", _singles(grader, data, items))


def _singles(grader: Grader, data: Data, items: list[Item]) -> dict[str, Any]:
    as_taken = []
    outlets: dict[str, Counter[str]] = defaultdict(Counter)
    right: dict[str, list[bool]] = defaultdict(list)
    for item in progress(items, "Single fruit"):
        decisions = grader.grade_photo(photo(item.path))
        as_taken.append((decisions, boxes_px(item)))
        for grade in item.grades:
            outlets[grade][decisions[0].outlet if decisions else "not found"] += 1
            right[grade].append(bool(decisions) and decisions[0].grade == grade)
    return {
        "photos": len(items),
        "as_taken": recall_and_precision(as_taken),
        "shrunk_into_scenes": _in_scenes(grader, data, items, things=0),
        "among_other_things": _in_scenes(grader, data, items, things=3),
        "grade_accuracy": {grade: share(hits) for grade, hits in right.items()},
        "outlets_by_true_grade": outlets,
    }


def _in_scenes(grader: Grader, data: Data, items: list[Item], things: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    scenes = (_scene(rng, data, item, things) for item in progress(items, "Scenes"))
    return recall_and_precision((grader.grade_photo(scene), box) for scene, box in scenes)


def _scene(rng: np.random.Generator, data: Data, item: Item, things: int) -> tuple[Picture, Floats]:
    """The whole photo, small, on a held-out background among held-out things."""
    background = photo(data.backgrounds.draw(rng).path)
    zoom = max(np.divide(SCENE_SHAPE, background.shape[:2]))
    scene, _ = random_window(rng, background, SCENE_SHAPE, zoom, max_turn_deg=0)
    for _ in range(things if data.things else 0):
        centre, length_px = rng.uniform(0, SCENE_SHAPE[::-1]), log_uniform(rng, *SHRUNK_SIDE_PX)
        place(scene, cutout(data.things.draw(rng).path), centre, length_px, rng.uniform(0, 360))
    small = shrunk(photo(item.path), log_uniform(rng, *SHRUNK_SIDE_PX))
    height, width = small.shape[:2]
    y, x = rng.integers(0, np.subtract(SCENE_SHAPE, (height, width)))
    scene[y : y + height, x : x + width] = small
    return scene, np.array(item.boxes) * (width, height, width, height) + (x, y, x, y)


def recall_and_precision(results: Iterable[tuple[list[Decision], Floats]]) -> dict[str, float]:
    """Each result pairs the decisions on a picture with the box of its one fruit."""
    pictures = found = claimed = 0
    for decisions, true_box in results:
        boxes = np.reshape([decision.view.box_xyxy for decision in decisions], (-1, 4))
        pictures, claimed = pictures + 1, claimed + len(boxes)
        found += bool((ious(boxes, true_box) >= MIN_IOU).any())
    return {"recall": round(found / pictures, 3), "precision": round(found / max(1, claimed), 3)}
