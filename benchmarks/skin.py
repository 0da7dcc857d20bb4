"""Prints how closely blemishes are measured, on real fruit with marks that training never paints.

Usage: python benchmarks/skin.py PHOTOS [--split val|test] [--sheet FILE.jpg]
The truth is the mark's share of the fruit's outline. Tune on val, and only report test.
"""

from __future__ import annotations

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from real_fruit import desk, share

from edge.display.overlay import with_heat
from edge.grading.grader import open_grader
from edge.inspection.views import cut_view
from edge.media.pictures import pictures_in, read_bgr, write_picture
from edge.settings.config import STARTER_NAME, Config
from edge.simulator.sprites import place, read_cutout
from edge.simulator.surface import draw_belt
from edge.types import Floats, Mask, Picture

SIDE_PX = 240
# Fruits-360 classes that the skin model never saw, and that look sound (model-labelled).
SOUND = {
    "val": ("Tomato_Cherry_Maroon_1", "Tomato_Cherry_Red_2", "Tomato_Heart_1"),
    "test": ("Apple_11", "Apple_8", "Apple_Golden_2", "Apple_Pink_Lady_1", "Tomato_10", "Tomato_4"),
}
MARKS = ("real rot", "soot", "scald", "hail")


def sound_fruit(photos: Path, split: str) -> Iterator[tuple[str, Picture, Mask]]:
    """Each in the middle of a picture, with its outline. A box's outline is its ellipse."""
    rng, turning = np.random.default_rng(0), photos / "cutouts_fruits360" / "all"
    cutouts = [("Lemons", p) for p in pictures_in(photos / "cutouts_lemon" / split / "good")] * 3
    cutouts += [
        ("Fruits-360", p) for one in SOUND[split] for p in [*pictures_in(turning / one)][::2]
    ]
    for name, path in cutouts:
        scene, outline = draw_belt(rng, (SIDE_PX, SIDE_PX), 1), np.zeros((SIDE_PX, SIDE_PX), bool)
        placed = place(
            scene, read_cutout(path), (SIDE_PX / 2,) * 2, SIDE_PX * 0.7, rng.uniform(0, 360)
        )
        outline[placed.window] = placed.covered
        yield name, scene, outline
    for path, fruit in desk(photos / "other_camera_desk", split):
        for one in (one for one in fruit if one.kind != "banana" and one.sound):
            box = one.box_shares * ((image := read_bgr(path)).shape[1::-1] * 2)
            axes = (box[2:] - box[:2]) / max(box[2:] - box[:2]) * SIDE_PX / 1.4
            outline = cv2.ellipse(
                np.zeros((SIDE_PX, SIDE_PX), "u1"), ((SIDE_PX / 2,) * 2, axes, 0), 1, -1
            )
            yield "Desk", cut_view(image, box, 1, SIDE_PX, 1.4).crop_bgr, outline > 0


def marked(
    rng: np.random.Generator, kind: str, scene: Picture, outline: Mask, rot: list[Picture]
) -> tuple[Picture, Mask]:
    radius = np.sqrt(outline.sum() / np.pi)
    count, bearing = (4 if kind == "hail" else 1), rng.uniform(0, 2 * np.pi)
    size, mask = radius * np.sqrt(rng.uniform(0.025, 0.125) / count), np.zeros(outline.shape, "u1")
    for turn in bearing + np.arange(count) * 2 * np.pi / count:
        centre = SIDE_PX / 2 + radius * rng.uniform(0.25 * (count > 1), 0.5) * _ray(turn)
        corners = centre + size * rng.uniform(0.85, 1.25, (9, 1)) * _ray(np.arange(9) * 0.7).T
        cv2.fillPoly(mask, [corners.astype(np.int32)], 1)
    mask &= outline
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3)[..., None]
    paint = {
        "real rot": cv2.resize(rot[rng.integers(len(rot))], (SIDE_PX, SIDE_PX)),
        "soot": scene.mean(axis=2, keepdims=True) * rng.uniform(0.15, 0.5, (SIDE_PX, SIDE_PX, 1)),
        "scald": np.multiply((45, 85, 130), 1 + 0.3 * np.cos(depth / 1.5)),
        "hail": np.add((35, 50, 70), depth / depth.max() * np.array((70, 85, 95))),
    }[kind]
    opacity = cv2.GaussianBlur(mask.astype("f4"), (0, 0), 1)[..., None]
    return (scene * (1 - opacity) + paint * opacity).astype("u1"), mask > 0


def _ray(angle: float | Floats) -> Floats:
    return np.array([np.cos(angle), np.sin(angle)])


def rotten_skins(photos: Path, split: str) -> list[Picture]:
    """The middles of those bad lemons that have lost their colour there, and are not green."""
    middles = []
    for path in pictures_in(photos / "quality_lemon" / split / "bad"):
        height, width = (image := read_bgr(path)).shape[:2]
        middles.append(
            image[height * 7 // 20 : height * 13 // 20, width * 7 // 20 : width * 13 // 20]
        )
    brown = (middle for middle in middles if middle[..., 2].mean() > middle[..., 1].mean())
    return sorted(brown, key=lambda middle: np.percentile(np.ptp(middle, axis=2), 90))[:8]


def main(photos: Path, split: str, sheet: Path | None, state: Path) -> None:
    rng, rot = np.random.default_rng(1), rotten_skins(photos, split)
    close, peaks, misses = defaultdict(list), [], []
    with open_grader(Config(bundle=STARTER_NAME, state=state)) as grader:
        for name, scene, outline in sound_fruit(photos, split):
            x, y, width, height = cv2.boundingRect(outline.view("u1"))
            for kind in ("clean", *MARKS):
                picture, mask = scene, outline & False
                if kind != "clean":
                    picture, mask = marked(rng, kind, scene, outline, rot)
                box = np.array([x, y, x + width, y + height], float)
                view = cut_view(picture, box, 1, grader.inspector.side_px)
                decision, truth = (
                    grader.decide(grader.first_look([view])),
                    mask.sum() / outline.sum(),
                )
                error = abs(decision.measures.get("blemish_share", 1) - truth)
                close[name, kind].append(fits := error <= max(0.01, truth / 4))
                near = cv2.dilate(mask.view("u1"), np.ones((7, 7)))
                peak_x, peak_y = map(int, decision.attention_peak_xy)
                peaks += [near[peak_y, peak_x]] * (kind != "clean")
                misses += (
                    []
                    if fits
                    else [np.hstack([view.crop_bgr, with_heat(view.crop_bgr, decision.heat)])]
                )
    print("| Fruit | Clean |", " | ".join(MARKS), "| All marks |\n" + "|---" * 7 + "|")
    for name in (*dict.fromkeys(name for name, _ in close), "All"):
        cells = [
            share(
                fits
                for (of, kind), some in close.items()
                for fits in some
                if name in (of, "All") and kind in kinds
            )
            for kinds in (["clean"], *([mark] for mark in MARKS), MARKS)
        ]
        print("|", " | ".join([name, *cells]), "|")
    print(f"\nThe heat map's peak is on the mark for {share(peaks)}.")
    if sheet:
        some = misses[:: len(misses) // 48 + 1]
        write_picture(
            sheet, np.vstack([np.hstack(some[i : i + 6]) for i in range(0, len(some) - 5, 6)])
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--split", choices=("val", "test"), default="val")
    parser.add_argument("--sheet", type=Path, help="Write some of the misses to this picture.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.photos, options.split, options.sheet, Path(scratch))
