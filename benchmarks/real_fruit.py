"""Prints the model card's figures: real photos and a belt of real cut-outs, with default settings.

Usage: python benchmarks/real_fruit.py PHOTOS [--split val|test] [--bundle standard|starter|DIR]
PHOTOS holds the sets that docs/model-card.md names. Tune on val, and only report test.
"""

from __future__ import annotations

import argparse
import csv
import json
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from commands import edge_grade, film, grade

from edge.grading.grader import Grader, open_grader
from edge.kinds import kind_of, near_relatives, plain_variety
from edge.media.boxes import areas, ious
from edge.media.pictures import pictures_in, read_bgr
from edge.runtime.runner import side_by_side
from edge.settings.cameras import CameraConfig
from edge.settings.config import STANDARD_NAME, Config, SimulatorConfig
from edge.types import Declared, Evidence, Floats, LotTerms

DECLARED_KINDS = ("apple", "banana", "lemon", "orange", "tomato")
# Ten fruit a second.
BELT = ("--fruit", 300, "--spacing", 1.8, "--seed", 11)


@dataclass(frozen=True)
class Truth:
    kind: str | None
    # None: its author does not say, or calls it neither fresh nor rotten.
    sound: bool | None
    # None: the photo's main fruit.
    box_shares: Floats | None = None


# A fruit, and its line of JSON if it was found.
Scored = tuple[Truth, dict[str, Any] | None]


def desk(folder: Path, split: str) -> Iterator[tuple[Path, list[Truth]]]:
    with (folder / "manifest.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if f"/{split}/" in row["file"]]
    for row in rows:
        boxes = np.loadtxt(folder / f"labels/{split}/{Path(row['file']).stem}.txt", ndmin=2)
        fruit = []
        for label, (_, x, y, width, height) in zip(row["labels"].split(), boxes, strict=True):
            state, kind = label.split("_")
            box = np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
            fruit.append(Truth(kind, {"fresh": True, "rotten": False}.get(state), box))
        yield folder / row["file"], fruit


def by_folder(folder: Path, kind: str | None = None) -> Iterator[tuple[Path, list[Truth]]]:
    """Folders are grades or diseases of the given kind, or else varieties."""
    for path in pictures_in(folder):
        name = path.parent.name
        sound = None if not kind or name == "medium" else name == "good"
        yield path, [Truth(kind or kind_of(name), sound)]


def examined(grader: Grader, path: Path, fruit: list[Truth]) -> list[tuple[Truth, list[Evidence]]]:
    """Each fruit with all that the models saw of it, which is nothing if it was missed."""
    image_bgr = read_bgr(path)
    if not (found := grader.examine_photo(image_bgr)):
        return [(truth, []) for truth in fruit]
    boxes = np.array([seen[0].view.box_xyxy for seen in found])
    pairs = []
    for truth in fruit:
        if truth.box_shares is None:
            fit = np.array([seen[0].view.score for seen in found]) ** 2 * np.sqrt(areas(boxes))
        else:
            (fit,) = ious(truth.box_shares[None] * (image_bgr.shape[1::-1] * 2), boxes)
        pairs.append((truth, found[fit.argmax()] if fit.max() >= 0.5 else []))
    return pairs


def share(holds: Iterable[object]) -> str:
    counted = list(map(bool, holds))
    return f"{np.mean(counted):.0%} of {len(counted)}" if counted else ""


def print_row(name: str, scored: list[Scored]) -> None:
    """A fruit that is missed counts as named wrongly, as not good, and as not kept from good."""
    sure = [(t, f) for t, f in scored if f and f["route"] not in ("unsure", "guess")]
    cells = (
        share(f for _, f in scored),
        share(f and f["kind"] == t.kind for t, f in scored).split(" ")[0],
        f"{len(sure) / len(scored):.0%}",
        share(f["kind"] == t.kind for t, f in sure).split(" ")[0],
        share(f and f["outlet"] == "good" for t, f in scored if t.sound),
        share(f and f["outlet"] != "good" for t, f in scored if t.sound is False),
    )
    print("|", " | ".join((name, *cells)), "|", flush=True)


def print_lots(grader: Grader, fruit: list[tuple[Truth, list[Evidence]]]) -> None:
    print("\n| Lot declared as | Its own, doubted | Others, let through | Near relatives, too |")
    print("|---|---|---|---|")
    for kind in DECLARED_KINDS:
        terms = LotTerms(Declared(plain_variety(kind), kind))
        doubts = [(t.kind, grader.decide(seen, (), terms).doubts) for t, seen in fruit if seen]
        doubted = [(of, {"foreign", "variety_unsure", "unknown"} & {*some}) for of, some in doubts]
        cells = (
            share(some for of, some in doubted if of == kind),
            share(not some for of, some in doubted if of not in near_relatives(kind)),
            share(not some for of, some in doubted if of in near_relatives(kind) - {kind}),
        )
        print("|", " | ".join((kind, *cells)), "|")


def cutouts(photos: Path, split: str, folder: Path) -> dict[str, Truth]:
    """Copies them into a folder for each set."""
    turning = sorted((photos / "cutouts_fruits360" / "all").iterdir())[split == "test" :: 2]
    sets = {
        "product photos": [
            (path, Truth(kind_of(path.stem), True))
            for path in pictures_in(photos / "cutouts_grocery")
        ],
        "lemons": [(p, one) for p, (one,) in by_folder(photos / "cutouts_lemon" / split, "lemon")],
        # Many have blemishes, and no label to say so.
        "Fruits-360": [(next(pictures_in(one)), Truth(kind_of(one.name), None)) for one in turning],
    }
    known = {}
    for name, fruit in sets.items():
        (folder / name).mkdir(parents=True)
        known |= {
            str(shutil.copy(p, folder / name / f"{n}.jpg")): t for n, (p, t) in enumerate(fruit)
        }
    return known


def paired(truth: dict[str, Any], graded: list[dict[str, Any]]) -> Iterator[dict[str, Any] | None]:
    """A lane's decisions come in the order of its fruit. One that is miscounted is all missed."""
    lane_px = CameraConfig().height / SimulatorConfig().lanes
    laid, by_lane = Counter(fruit["lane"] for fruit in truth["fruits"]), defaultdict(list)
    for one in graded:
        by_lane[sum(one["box"][1::2]) / 2 // lane_px].append(one)
    exact = {lane: iter(some) for lane, some in by_lane.items() if len(some) == laid[lane]}
    return (next(exact[f["lane"]]) if f["lane"] in exact else None for f in truth["fruits"])


def main(photos: Path, split: str, bundle: Path, scratch: Path) -> None:
    sets = {
        "Desk": desk(photos / "other_camera_desk", split),
        "Diseased oranges": by_folder(photos / "other_camera_oranges" / split, "orange"),
        "Lemons": by_folder(photos / "quality_lemon" / split, "lemon"),
        "Tomatoes": by_folder(photos / "quality_tomato" / split, "tomato"),
        "Shop heaps": islice(by_folder(photos / "variety_grocery" / split), 0, None, 4),
    }
    print("| Set | Found | Right kind | Sure | Of those, right | Sound, `good` | Decayed, not |")
    print("|---|---|---|---|---|---|---|")
    with open_grader(Config(bundle=bundle, state=scratch)) as grader:
        fruit = {}
        for name, labelled in sets.items():
            each = side_by_side(lambda photo: examined(grader, *photo), labelled)
            fruit[name] = [pair for pairs in each for pair in pairs]
            scored = [(t, grader.decide(e).as_json() if e else None) for t, e in fruit[name]]
            print_row(name, scored)
            if name == "Desk":
                print_row("Its bananas alone", [one for one in scored if one[0].kind == "banana"])
        known, video = cutouts(photos, split, scratch / "cut-outs"), scratch / "belt.mp4"
        (scratch / "belt.yaml").write_text("simulator: {stops: false}")
        truth = film(
            video, *BELT, "--photos", scratch / "cut-outs", "--config", scratch / "belt.yaml"
        )
        graded = grade(video, "--bundle", bundle).lines
        on_belt = defaultdict(list)
        for laid, one in zip(truth["fruits"], paired(truth, graded), strict=True):
            on_belt[Path(laid["photo"]).parent.name].append((known[laid["photo"]], one))
        for name, scored in sorted(on_belt.items()):
            print_row(f"Belt: {name}", scored)
        print_lots(grader, [one for name in sets if name != "Shop heaps" for one in fruit[name]])
    speed = json.loads(edge_grade("bench", "--source", video, "--bundle", bundle, "--json").out)
    print(
        f"\nThe belt: {len(graded)} counted of {truth['count']}, at {speed['times_real_time']} "
        f"times real time and {speed['fruit_per_s']} fruit a second, in {speed['memory_mb']} MB."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--split", choices=("val", "test"), default="val")
    parser.add_argument("--bundle", type=Path, default=STANDARD_NAME)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.photos, options.split, options.bundle, Path(scratch))
