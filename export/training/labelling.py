"""Model-labels a folder of photos: boxes, and cut-outs of whole fruit and of hands."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge.errors import InputError
from edge.media.pictures import pictures_in, read_bgr, write_picture
from edge.system.terminal import progress
from edge.types import Floats, Mask, Picture
from export.training.catalogue import BOXES_FILE, HANDS_FOLDER
from export.training.teachers import Boxer, Outliner

ENOUGH_PER_FOLDER = 70
PROMPTS_PER_PHOTO = 8
MIN_SIDE_PX = 24
MIN_QUALITY = 0.85


@dataclass(frozen=True)
class Outline:
    """The largest piece of a mask, with its holes filled."""

    mask: Mask
    box_xyxy: tuple[int, int, int, int]
    solidity: float
    ovalness: float

    @classmethod
    def of(cls, mask: Mask) -> Outline | None:
        pieces, _ = cv2.findContours(mask.astype("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        contour = max(pieces, key=cv2.contourArea, default=None)
        if contour is None or cv2.contourArea(contour) < MIN_SIDE_PX**2 * 0.7:
            return None
        filled, oval = np.zeros(mask.shape, "u1"), np.zeros(mask.shape, "u1")
        cv2.drawContours(filled, [contour], -1, 1, cv2.FILLED)
        cv2.ellipse(oval, cv2.fitEllipse(contour), 1, cv2.FILLED)
        x, y, width, height = cv2.boundingRect(contour)
        return cls(
            filled > 0,
            (x, y, x + width, y + height),
            cv2.contourArea(contour) / cv2.contourArea(cv2.convexHull(contour)),
            float((filled & oval).sum() / (filled | oval).sum()),
        )

    @property
    def clear_of_edges(self) -> bool:
        x0, y0, x1, y1 = self.box_xyxy
        return min(x0, y0, self.mask.shape[1] - x1, self.mask.shape[0] - y1) > 1

    def cut_from(self, image_bgr: Picture) -> Picture:
        x0, y0, x1, y1 = self.box_xyxy
        # Pulled in by a pixel, or a rim of the old background would give the cut-out away.
        alpha = cv2.erode(self.mask.astype("u1") * 255, np.ones((3, 3), "u1"))
        return np.dstack([image_bgr, cv2.GaussianBlur(alpha, (3, 3), 0)])[y0:y1, x0:x1]


def label_folder(photos: Path, out: Path, *, single: bool) -> int:
    """Labels the photos that `out` does not hold yet, and returns how many they were."""
    out.mkdir(parents=True, exist_ok=True)
    boxes_file = out / BOXES_FILE
    boxes_file.touch()
    done = {json.loads(line)["file"] for line in boxes_file.read_text().splitlines()}
    waiting = [path for path in pictures_in(photos) if str(path.resolve()) not in done]
    try:
        boxer, outliner = Boxer(), Outliner()
    except OSError as error:
        raise InputError(f"Cannot fetch the labelling models. Check the network. {error}") from None
    cut = Counter(path.parent for path in pictures_in(out))
    for path in progress(waiting, "Labelling"):
        image_bgr = read_bgr(path)
        found = boxer.find(image_bgr, min_score=0.0 if single else 0.3)
        folder = out / path.parent.relative_to(photos)
        hands = found["hand"][found["hand"][:, 4] > 0.8][:1]
        outlines: list[Outline] = []
        if single:
            outliner.look_at(image_bgr)
            outlines = _only_fruit(outliner, found["fruit"][0, :4])
        elif len(hands) or cut[folder] < ENOUGH_PER_FOLDER:
            outliner.look_at(image_bgr)
            outlines = _whole_fruit(outliner, found["fruit"], image_bgr)
            for hand in _outlines(outliner.in_boxes(hands[:, :4])) if len(hands) else []:
                if hand.solidity < 0.8:  # Otherwise the fruit is still in it.
                    write_picture(out / HANDS_FOLDER / f"{path.stem}.png", hand.cut_from(image_bgr))
        for index, outline in enumerate(outlines):
            write_picture(folder / f"{path.stem}_{index}.png", outline.cut_from(image_bgr))
        cut[folder] += len(outlines)
        record = {
            "file": str(path.resolve()),
            "size": image_bgr.shape[1::-1],
            "boxes": found["fruit"][: 1 if single else None].astype(float).round(2).tolist(),
            "outlined": [outline.box_xyxy for outline in outlines],
        }
        with boxes_file.open("a") as lines:
            print(json.dumps(record), file=lines)
    return len(waiting)


def _outlines(masks: list[tuple[Mask, float]], min_quality: float = MIN_QUALITY) -> list[Outline]:
    sure = (Outline.of(mask) for mask, quality in masks if quality >= min_quality)
    return [outline for outline in sure if outline]


def _only_fruit(outliner: Outliner, box_xyxy: Floats) -> list[Outline]:
    masks = outliner.in_boxes(box_xyxy[None])
    whole = [o for o in _outlines(masks, min_quality=0) if o.clear_of_edges and o.solidity > 0.95]
    if whole:
        return whole
    # In a close-up the frame cuts the fruit off, and SAM often outlines the corners instead.
    corner, sides = box_xyxy[:2], box_xyxy[2:] - box_xyxy[:2]
    oval = ((corner + sides / 2).tolist(), (sides * 0.9).tolist(), 0)
    return _outlines([(cv2.ellipse(np.zeros(masks[0][0].shape, "u1"), oval, 1, cv2.FILLED) > 0, 1)])


def _whole_fruit(outliner: Outliner, boxes: Floats, image_bgr: Picture) -> list[Outline]:
    """Unhidden fruit near the middle of a heap; those at the rim may be of the next variety."""
    size_wh = np.array(image_bgr.shape[1::-1])
    off_centre = np.abs((boxes[:, :2] + boxes[:, 2:4]) / 2 / size_wh - 0.5).max(axis=1)
    boxes = boxes[off_centre < 0.35][:PROMPTS_PER_PHOTO]
    boxed = _outlines(outliner.in_boxes(boxes[:, :4])) if len(boxes) else []
    # A bent outline is a banana if the fruit are long, and otherwise a half-hidden fruit.
    outlines = [o for o in boxed if o.clear_of_edges and (o.solidity > 0.95 or _is_long(o))]
    if len(outlines) < 3:
        # DETR overlooks kinds that COCO lacks. Without its word, only ovals pass as fruit.
        grid = np.stack(np.meshgrid(*[(0.3, 0.5, 0.7)] * 2), -1).reshape(-1, 2) * size_wh
        pointed = _outlines(outliner.at_points(grid))
        outlines += [o for o in pointed if o.clear_of_edges and o.ovalness > 0.89]
    distinct: list[Outline] = []
    for outline in outlines:
        if all((outline.mask & kept.mask).sum() < 0.3 * outline.mask.sum() for kept in distinct):
            distinct.append(outline)
    return distinct


def _is_long(outline: Outline) -> bool:
    _, sides, _ = cv2.minAreaRect(np.argwhere(outline.mask).astype(np.float32))
    return outline.solidity > 0.7 and max(sides) > 2.2 * min(sides)
