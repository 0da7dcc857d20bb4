"""Fruit as the tracker knows them: by place, size and colour."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from edge.types import Floats, Mask, Picture

EDGE_SHARE = 0.004
# A box shows only part of a fruit if it has lost so much area, and more of one side than the other.
PART_AREA, PART_SKEW, SLIVER_AREA = 0.8, 1.18, 0.35
# Nothing that hides a fruit makes its box longer, as its turning may.
PART_LONGEST = 1.1
# A colour's distance from grey, in levels, under which it has no hue to speak of.
MIN_CHROMA = 12
SAME_HUE_COSINE = 0.9


@dataclass(frozen=True)
class Marks:
    centres_xy: Floats
    diameters_px: Floats
    colours_bgr: Floats
    # By the picture's edge.
    cut_off: Mask

    def __len__(self) -> int:
        return len(self.diameters_px)

    def __getitem__(self, chosen: Mask) -> Marks:
        return Marks(*(column[chosen] for column in vars(self).values()))


def marks_of_boxes(boxes_xyxy: Floats, image_bgr: Picture) -> Marks:
    size_wh = np.array(image_bgr.shape[1::-1])
    low, high = boxes_xyxy[:, :2], boxes_xyxy[:, 2:]
    rim_px = EDGE_SHARE * size_wh.max()
    at_low, at_high = low <= rim_px, high >= size_wh - rim_px
    # A fruit that the picture's edge cuts off is taken to be round.
    sides = np.where(at_low | at_high, (high - low).max(axis=1, keepdims=True), high - low)
    centres = np.where(at_low & ~at_high, high - sides / 2, low + sides / 2)
    middles = np.hstack([0.75 * low + 0.25 * high, 0.25 * low + 0.75 * high + 1]).astype(int)
    colours = [cv2.mean(image_bgr[y0:y1, x0:x1])[:3] for x0, y0, x1, y1 in middles.tolist()]
    cut_off = (at_low | at_high).any(axis=1)
    return Marks(centres, np.sqrt(sides.prod(axis=1)), np.reshape(colours, (-1, 3)), cut_off)


def visibility(centres_xy: Floats, diameters_px: Floats, size_wh: Floats) -> Floats:
    """How surely a fruit there is detected: 1 inside the picture, falling to 0 past its edge."""
    inside_px = np.minimum(centres_xy, size_wh - centres_xy).min(axis=-1)
    return np.asarray(np.clip(0.35 + 1.5 * inside_px / diameters_px, 0, 1))


def likeness(old: Marks, new: Marks) -> Floats:
    """How like each old mark is to the new one beside it, in size and colour, from 0 to 1."""
    size = np.log(old.diameters_px / new.diameters_px) / 0.1
    colour = np.linalg.norm(old.colours_bgr - new.colours_bgr, axis=1) / 14
    return np.where(old.cut_off | new.cut_off, 0.7, np.exp(-(size**2 + colour**2) / 2))


def same_hues(old: Marks, new: Marks) -> Mask:
    """Which old marks have which new ones' hue. Steam and shade leave a colour its hue."""
    first, second = (m.colours_bgr - m.colours_bgr.mean(axis=1, keepdims=True) for m in (old, new))
    first_chroma, second_chroma = np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1)
    alike = first @ second.T >= SAME_HUE_COSINE * np.outer(first_chroma, second_chroma)
    return np.asarray(alike | (np.minimum.outer(first_chroma, second_chroma) < MIN_CHROMA))


def shows_part(box_wh: Floats, whole_wh: Floats) -> Mask:
    """Whether a box of this size is what is left of that one, with something in the way."""
    shares = np.divide(box_wh, whole_wh)
    most, least = shares.max(axis=-1), shares.min(axis=-1)
    skewed = (most * least < PART_AREA) & (most > PART_SKEW * least)
    return np.asarray((most < PART_LONGEST) & (skewed | (most * least < SLIVER_AREA)))


def distances(old: Marks, new: Marks, shift: Floats | float) -> Floats:
    """How far each old mark, moved by the shift, is from each new one, in diameters."""
    apart_px = np.linalg.norm((old.centres_xy + shift)[:, None] - new.centres_xy, axis=2)
    return np.asarray(2 * apart_px / np.add.outer(old.diameters_px, new.diameters_px))


def nearest_pairs(apart: Floats, gate: float) -> list[tuple[int, int]]:
    """Nearest first. Fruit cannot overlap, so there is little for an optimal match to gain."""
    olds, news = np.nonzero(apart < gate)
    order = np.argsort(apart[olds, news])
    pairs: dict[int, int] = {}
    taken = set()
    for one, other in zip(olds[order].tolist(), news[order].tolist(), strict=True):
        if one not in pairs and other not in taken:
            pairs[one] = other
            taken.add(other)
    return list(pairs.items())
