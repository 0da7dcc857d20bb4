"""Finds fruit in a picture."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from edge.inspection.blobs import blobs_in, coloured_parts
from edge.inspection.views import PADDING_GREY, cut_view
from edge.media.boxes import areas, overlaps
from edge.media.pictures import resized
from edge.runtime.runner import Runner
from edge.settings.config import MAX_DETECTOR_SIDE_PX, DetectorConfig
from edge.types import Detections, Floats, Mask, Picture

STRIDES = (8, 16, 32)
# On a canvas one cell wide, OpenVINO has given NaN on a CPU with AMX.
MIN_CANVAS_PX = 64
MAX_CANDIDATES = 3000
# An empty belt scores less than this. An odd fruit may score little more in most of its frames.
HINT_SCORE = 0.01
# Two boxes are one fruit if they overlap this much, or if one lies this far inside the other.
SAME_FRUIT_IOU = 0.5
SAME_FRUIT_COVER = 0.8
# Of nested boxes the larger is favoured: a stem or a rotten spot can look like a small fruit.
SCORE_PER_DOUBLING = 0.12
# A closer look is there for small fruit. Larger things in it are parts of something.
CLOSER_LOOK_MAX_FRUIT_PX = 130
MAX_ENLARGEMENT = 1.6
# Smaller than this, as the detector sees it, a fruit is missed in many frames.
CLEAR_FRUIT_PX = 25
# A fruit that scores less is found only faintly.
CLEAR_SCORE = 0.4
# Among fruit of this share of the picture's long side, a far smaller one is not seen at all. So
# each small patch of colour gets a search of its own, in a window some times as wide as it is.
LARGE_FRUIT, FAR_SMALLER = 0.09, 0.5
BLOBS_SIDE_PX, MAX_BLOBS = 320, 8
WINDOW_BLOBS, WINDOW_SIDE_PX = 2.2, 128


@lru_cache(maxsize=16)
def grid_cells(height: int, width: int) -> tuple[Floats, Floats]:
    """The centre and the side of every cell, in the order of the detector's outputs."""
    centres, sides = [], []
    for stride in STRIDES:
        y, x = np.mgrid[: height // stride, : width // stride]
        centres.append((np.column_stack([x.ravel(), y.ravel()]) + 0.5) * stride)
        sides.append(np.full(x.size, stride))
    return np.concatenate(centres), np.concatenate(sides)


def detector_canvas(
    image_bgr: Picture, side_px: int, border_px: int = 0
) -> tuple[Picture, tuple[int, int]]:
    """The picture scaled and padded to whole cells, and its width and height in there."""
    size_wh = np.array(image_bgr.shape[1::-1])
    width, height = np.maximum(1, np.round(size_wh * side_px / size_wh.max())).astype(int).tolist()
    below, right = (
        border_px + max(-side % STRIDES[-1], MIN_CANVAS_PX - side) for side in (height, width)
    )
    canvas = cv2.copyMakeBorder(
        resized(image_bgr, width, height),
        border_px,
        below,
        border_px,
        right,
        cv2.BORDER_CONSTANT,
        value=(PADDING_GREY,) * 3,
    )
    return canvas, (width, height)


def boxes_of(outputs: Mapping[str, Floats], shape: tuple[int, ...], min_score: float) -> Detections:
    """Every cell's box that scores enough, in the pixels of a canvas of this height and width."""
    chosen = np.flatnonzero(outputs["scores"][0] >= min_score)
    centres, sides = (cells[chosen] for cells in grid_cells(*shape))
    reach = outputs["distances"][0, chosen] * sides[:, None] * (-1, -1, 1, 1)
    return Detections(np.tile(centres, 2) + reach, outputs["scores"][0, chosen])


def without_duplicates(found: Detections) -> Detections:
    """The best of each set of overlapping boxes, best first."""
    boxes = found.boxes_xyxy
    corner_and_size = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).tolist()
    scores = found.scores.tolist()
    apart = cv2.dnn.NMSBoxes(corner_and_size, scores, 0, SAME_FRUIT_IOU, top_k=MAX_CANDIDATES)
    return found[np.asarray(apart, int)]


def unnested(found: Detections) -> Mask:
    """Which boxes to keep so that none lies inside another."""
    boxes, sizes = found.boxes_xyxy, areas(found.boxes_xyxy)
    nested = overlaps(boxes, boxes) > SAME_FRUIT_COVER * np.minimum.outer(sizes, sizes)
    kept = np.zeros(len(found), bool)
    for index in np.argsort(-found.scores - SCORE_PER_DOUBLING * np.log2(sizes) / 2):
        kept[index] = not (nested[index] & kept).any()
    return kept


def _joined(looks: Sequence[Detections]) -> Detections:
    boxes = np.concatenate([look.boxes_xyxy for look in looks])
    return Detections(boxes, np.concatenate([look.scores for look in looks]))


class FruitDetector:
    def __init__(self, runner: Runner, config: DetectorConfig) -> None:
        self._runner, self._config = runner, config

    def in_frame(
        self, image_bgr: Picture, fruit_px: float = 0, *, min_score: float | None = None
    ) -> Detections:
        """Looks closer if the belt's fruit is known to be small, or at specks among large fruit."""
        min_score, side_px = min_score or self._config.min_score, self._side_px(image_bgr, fruit_px)
        hinted = self._candidates(image_bgr, side_px, min(min_score, HINT_SCORE))
        if fruit_px >= LARGE_FRUIT * max(image_bgr.shape):
            clear = hinted[hinted.scores >= CLEAR_SCORE]
            hinted = _joined([hinted, *self._small_fruit(image_bgr, clear, FAR_SMALLER * fruit_px)])
        found = without_duplicates(hinted[hinted.scores >= min_score])
        found, hints = found[unnested(found)], hinted[hinted.scores < min_score].boxes_xyxy
        apart = overlaps(hints, found.boxes_xyxy).sum(axis=1) < areas(hints) / 3
        whole = (hints[:, :2] > 0).all(axis=1) & (hints[:, 2:] < image_bgr.shape[1::-1]).all(axis=1)
        return replace(found, hint_of_more=bool((apart & whole).any()))

    def in_photo(self, image_bgr: Picture) -> Detections:
        """Looks at several scales, since a photo's fruit may fill it or be a speck in it.

        Boxes may still be nested: a false one round a whole scene must not hide its fruit.
        """
        long_side = max(image_bgr.shape[:2])
        widest, *closer = sorted(self._config.photo_sides_px)
        min_score = self._config.photo_min_score
        # With a border, or a fruit that fills the photo would have no outline to be known by.
        looks = [self._candidates(image_bgr, widest, min_score, border_px=STRIDES[-1])]
        for side_px in closer:
            if side_px <= long_side * MAX_ENLARGEMENT:
                found = self._candidates(image_bgr, side_px, min_score)
                sizes_px = np.sqrt(areas(found.boxes_xyxy)) * side_px / long_side
                looks.append(found[sizes_px <= CLOSER_LOOK_MAX_FRUIT_PX])
        return without_duplicates(_joined(looks))

    def _small_fruit(
        self, image_bgr: Picture, clear: Detections, below_px: float
    ) -> Iterator[Detections]:
        blobs = blobs_in(*coloured_parts(image_bgr, BLOBS_SIDE_PX))
        covered = overlaps(blobs, clear.boxes_xyxy).max(axis=1, initial=0) / areas(blobs)
        blobs = blobs[(covered < 0.5) & (areas(blobs) < below_px**2)]
        for blob in blobs[np.argsort(-areas(blobs))[:MAX_BLOBS]]:
            view = cut_view(image_bgr, blob, 0, WINDOW_SIDE_PX, WINDOW_BLOBS)
            found = self._candidates(view.crop_bgr, WINDOW_SIDE_PX, CLEAR_SCORE)
            x0, y0, x1, _ = view.window_xyxy
            boxes = found.boxes_xyxy * (x1 - x0) / WINDOW_SIDE_PX + (x0, y0, x0, y0)
            boxes = np.clip(boxes, 0, image_bgr.shape[1::-1] * 2)
            yield Detections(boxes, found.scores)[overlaps(blob[None], boxes)[0] > areas(boxes) / 2]

    def _side_px(self, image_bgr: Picture, fruit_px: float) -> int:
        """The size at which to search for fruit of this size, which is 0 if it is not known."""
        side_px = self._config.side_px
        if not (seen_px := fruit_px * side_px / max(image_bgr.shape)):
            return side_px
        zoom = min(2, max(1, math.ceil(2 * CLEAR_FRUIT_PX / seen_px) / 2))
        return min(int(side_px * zoom) // 32 * 32, MAX_DETECTOR_SIDE_PX)

    def _candidates(
        self, image_bgr: Picture, side_px: int, min_score: float, border_px: int = 0
    ) -> Detections:
        canvas, scaled_wh = detector_canvas(image_bgr, side_px, border_px)
        found = boxes_of(self._runner.run(canvas[None]), canvas.shape[:2], min_score)
        boxes = np.clip(found.boxes_xyxy - border_px, 0, np.tile(scaled_wh, 2))
        boxes *= np.tile(np.divide(image_bgr.shape[1::-1], scaled_wh), 2)
        has_area = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= 2
        return Detections(boxes, found.scores)[has_area]
