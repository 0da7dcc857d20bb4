"""Scores a bundle on real photos that it was not trained on."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from edge.pipeline import Grader
from edge.simulator.sprites import place, shrunk
from edge.terminal import progress
from edge.types import Decision, Floats, Picture
from edge.vision.detection import ious
from export.training.augment import log_uniform, random_window
from export.training.datasets import Data, Item, boxes_px, cutout, photo

MIN_IOU = 0.5
SCENE_SHAPE = (720, 960)
SHRUNK_SIDE_PX = (56, 400)


def evaluate_bundle(grader: Grader, data: Data) -> dict[str, Any]:
    sets: dict[str, list[Item]] = defaultdict(list)
    for item in data.singles.items:
        sets["/".join(item.varieties)].append(item)
    return {
        "single_fruit": {name: _singles(grader, data, items) for name, items in sets.items()},
        "variety": _variety(grader, data.photos.items),
    }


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
        "grade_accuracy": {grade: _share(hits) for grade, hits in right.items()},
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


def _variety(grader: Grader, items: list[Item]) -> dict[str, Any]:
    decisions = [grader.grade_whole(photo(item.path)) for item in progress(items, "Varieties")]
    right = np.array(
        [d.variety in i.varieties for d, i in zip(decisions, items, strict=True)], bool
    )
    direct = np.array([decision.route == "direct" for decision in decisions], bool)
    return {
        "photos": len(items),
        "top_1": _share(right),
        "routed": _share(~direct),
        "direct_accuracy": _share(right[direct]),
    }


def _share(hits: Iterable[bool]) -> float | None:
    counted = list(hits)
    return round(float(np.mean(counted)), 3) if counted else None
