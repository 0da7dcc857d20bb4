"""edge-train line: from a packhouse's own videos to a bundle, without a box being drawn."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from edge.errors import InputError
from edge.grading.grader import Grader, open_grader
from edge.inspection.views import whole_view
from edge.media.pictures import write_picture
from edge.runtime.manifest import Target
from edge.settings.config import Config
from edge.store.gallery import plain_name
from edge.types import RECHECK, Decision, Picture
from export.exporting import Order, export
from export.training.belt_labelling import EmptyBelt, Labelled, label_photos, label_video
from export.training.datasets import open_data
from export.training.evaluation.finding import recall_on_boxed_photos
from export.training.evaluation.page import write_page
from export.training.evaluation.tasks import evaluate_on
from export.training.folders import BACKGROUNDS_FOLDER, HELD_OUT_SHARE
from export.training.items import Split
from export.training.settings import IMPROVED_YOLO, Effort
from export.training.steps import Run, export_run

log = logging.getLogger(__name__)

Thing = TypeVar("Thing")

VIT = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
GRADE_MODEL, MEMBERS = f"{VIT}@160", ("mobilenetv3_large_100.ra_in1k@160", f"{VIT}@144")
CLASSIFIER_STEPS, DETECTOR_STEPS = 500, 1000
MIN_FRUIT_A_CLASS = 10
ENOUGH_RECALL = 0.95
CREDIT = "The line's own fruit: sorted by its owner, boxed by subtracting the empty belt"


def teach_line(
    empty: Path,
    grades: Sequence[str],
    varieties: Sequence[str],
    out: Path,
    target: Target,
    effort: Effort,
    config: Config,
) -> None:
    given = {"grade": _sources("grade", grades), "variety": _sources("variety", varieties)}
    if not any(given.values()):
        raise InputError("Give --grade NAME=VIDEO or --variety NAME=VIDEO for each class.")
    belt, data = EmptyBelt(empty, config), out / "labelled"
    with open_grader(config) as current:
        labelled = {
            task: {name: _label(path, belt, current, config) for name, path in sources.items()}
            for task, sources in given.items()
            if sources
        }
        _write(data, labelled, belt)
        has_boxes = any((data / "boxes").glob("images/val/*"))
        recall = (
            recall_on_boxed_photos(current, open_data(data / "boxes", "val")) if has_boxes else 1
        )
    run = Run(out, replace(effort, steps=effort.steps or CLASSIFIER_STEPS), [CREDIT])
    if recall < ENOUGH_RECALL:
        log.info("The current detector finds %.0f%% of this fruit. Training another.", 100 * recall)
        _try_new_detector(
            replace(run, effort=replace(effort, steps=effort.steps or DETECTOR_STEPS)),
            recall,
            config,
        )
    if given["grade"]:
        run.train_head("grade", data / "grade", GRADE_MODEL, list(given["grade"]))
    if given["variety"]:
        run.train_varieties(data / "variety", MEMBERS)
    run.calibrate([data / task for task in labelled], "plain", budget=0.03)
    bundle = export_run(out, target, config.bundle, config)
    with (
        open_grader(config) as current,
        open_grader(config.model_copy(update={"bundle": bundle})) as new,
    ):
        _compare(labelled, current, new)
        results = [r for task in labelled for r in evaluate_on(new, open_data(data / task, "test"))]
    write_page(out / "evaluation.html", f"{bundle} on held-out views", results)
    print(f"The details are in {out / 'evaluation.html'}")


def _sources(task: str, pairs: Sequence[str]) -> dict[str, Path]:
    sources: dict[str, Path] = {}
    for pair in pairs:
        typed, _, path = pair.partition("=")
        name = plain_name(typed, list(sources))
        if not path or name in sources or name == RECHECK:
            raise InputError(
                f"--{task} {pair}: expected NAME=PATH, each name once, and not {RECHECK}."
            )
        sources[name] = Path(path).expanduser()
        if not sources[name].exists():
            raise InputError(f"There is no video or folder {path}. Check the path.")
    if len(sources) == 1:
        other_way = " For a single variety, use edge-grade teach." if task == "variety" else ""
        raise InputError(f"Give --{task} at least twice.{other_way}")
    return sources


def _label(path: Path, belt: EmptyBelt, current: Grader, config: Config) -> Labelled:
    found = label_photos(path, belt, current) if path.is_dir() else label_video(path, belt, config)
    if len(found.fruit) < MIN_FRUIT_A_CLASS:
        raise InputError(
            f"{path} shows {len(found.fruit)} separate fruit, and {MIN_FRUIT_A_CLASS} are needed. "
            "Run more through, not touching, under the camera and light of the empty belt."
        )
    log.info("%s: %d fruit, %d views.", path, len(found.fruit), sum(map(len, found.fruit)))
    return found


def in_splits(things: Sequence[Thing]) -> dict[Split, Sequence[Thing]]:
    """The last to come are held out, so that a fruit followed as two still lands in one split."""
    held = max(1, round(len(things) * HELD_OUT_SHARE))
    return {"train": things[: -2 * held], "val": things[-2 * held : -held], "test": things[-held:]}


def _write(data: Path, labelled: dict[str, dict[str, Labelled]], belt: EmptyBelt) -> None:
    """Writes class folders and a YOLO set, which every other command of edge-train reads too."""
    mark = data / ".made-by-edge-train"
    if data.exists() and not mark.exists():
        raise InputError(f"{data} was not written by edge-train line. Choose another --out.")
    shutil.rmtree(data, ignore_errors=True)
    data.mkdir(parents=True)
    mark.touch()
    for task, classes in labelled.items():
        for number, picture in enumerate(belt.pictures):
            write_picture(data / task / BACKGROUNDS_FOLDER / f"{number}.jpg", picture)
        for name, found in classes.items():
            for split, number, views in _numbered(found.fruit):
                for view, crop in enumerate(views):
                    write_picture(data / task / split / name / str(number) / f"{view}.jpg", crop)
            for split, number, (scene, corners) in _numbered(found.scenes):
                stem = f"{split}/{task}-{name}-{number}"
                write_picture(data / "boxes" / "images" / f"{stem}.jpg", scene)
                centres, sizes = (
                    (corners[:, :2] + corners[:, 2:]) / 2,
                    corners[:, 2:] - corners[:, :2],
                )
                (data / "boxes" / "labels" / split).mkdir(parents=True, exist_ok=True)
                rows = np.column_stack([np.zeros(len(corners)), centres, sizes]).clip(0, 1)
                np.savetxt(data / "boxes" / "labels" / f"{stem}.txt", rows, "%.5g")


def _numbered(things: Sequence[Thing]) -> Iterator[tuple[Split, int, Thing]]:
    for split, some in in_splits(list(enumerate(things))).items():
        yield from ((split, number, thing) for number, thing in some)


def _try_new_detector(run: Run, recall_to_beat: float, config: Config) -> None:
    boxes, trial = run.folder / "labelled" / "boxes", run.folder / "detector-trial"
    replace(run, folder=trial).train_detector(boxes, IMPROVED_YOLO)
    export(Order("cpu", trial / "bundle", source=trial, base=config.bundle), config)
    with open_grader(config.model_copy(update={"bundle": trial / "bundle"})) as grader:
        recall = recall_on_boxed_photos(grader, open_data(boxes, "val"))
    log.info("The new detector finds %.0f%%; the better of the two is kept.", 100 * recall)
    if recall > recall_to_beat:
        shutil.copy(trial / "detector.safetensors", run.folder)


def _compare(labelled: dict[str, dict[str, Labelled]], current: Grader, new: Grader) -> None:
    table = Table(
        *("Held-out fruit", "Count", "Current: right", "to recheck", "New: right", "to recheck"),
        box=box.SIMPLE_HEAD,
    )
    for task, classes in labelled.items():
        for name, found in classes.items():
            fruit, cells = in_splits(found.fruit)["test"], []
            for grader in (current, new):
                decisions, manifest = _decide(grader, fruit), grader.manifest
                known = name in (manifest.grades if task == "grade" else manifest.varieties)
                right = sum(getattr(decision, task) == name for decision in decisions)
                unsure = sum(decision.outlet == RECHECK for decision in decisions)
                cells += [str(right) if known else f"has no such {task}", str(unsure)]
            table.add_row(f"{task} {name}", str(len(fruit)), *cells)
    Console(markup=False, highlight=False, width=110).print(table)


def _decide(grader: Grader, fruit: Sequence[list[Picture]]) -> list[Decision]:
    side_px = grader.inspector.side_px
    seen = [grader.first_look([whole_view(crop, side_px) for crop in views]) for views in fruit]
    return list(map(grader.judge.decide, grader.examined(seen)))
