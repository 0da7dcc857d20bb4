"""Drawn fruit: a skin wrapped round a ball, so that it shows new sides as it rolls."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from edge.simulator.blemishes import RADIUS_BY_GRADE, paint_blemish
from edge.simulator.textures import blended, noise, plain, shaded
from edge.types import Floats, Picture

VIEW_SIDE = 128
SKIN_SHAPE = (160, 320)
# With three blemishes round the equator, every side shows the fruit's true grade.
ALL_ROUND = (1 / 6, 3 / 6, 5 / 6)


@dataclass(frozen=True)
class Kind:
    ground_bgr: tuple[int, int, int]
    flush_bgr: tuple[int, int, int]
    elongation: float
    pitted: bool


KINDS = {
    "Orange": Kind((15, 135, 245), (10, 112, 238), 1.02, pitted=True),
    "Lemon": Kind((40, 212, 240), (35, 195, 228), 1.28, pitted=True),
    "Lime": Kind((30, 140, 75), (40, 168, 112), 1.1, pitted=True),
    "Granny-Smith": Kind((70, 198, 150), (55, 172, 118), 0.95, pitted=False),
    "Red-Delicious": Kind((34, 28, 150), (50, 62, 196), 1.0, pitted=False),
}


BALL = "Ball"
SHAPES = KINDS | {BALL: Kind((235, 120, 30), (235, 120, 30), 1.0, pitted=False)}


def equator_share(variety: str) -> float:
    """The width at the equator, as a share of the cut-out's longer side."""
    alpha = _ball(variety).alpha
    return float(alpha.sum(axis=1).max() / 255 / max(alpha.shape))


def draw_skin(
    rng: np.random.Generator, variety: str, grade: str, longitudes: Sequence[float] = ALL_ROUND
) -> tuple[Picture, Floats]:
    """A map of the whole skin by longitude and latitude, and the map of its blemishes."""
    kind = SHAPES[variety]
    if variety == BALL:
        return plain(SKIN_SHAPE, kind.ground_bgr), np.zeros(SKIN_SHAPE, np.float32)
    tint = rng.uniform(0.93, 1.05, 3)
    flush = noise(rng, SKIN_SHAPE, 60) + (0 if kind.pitted else noise(rng, SKIN_SHAPE, 26, 0.15))
    skin = blended(
        plain(SKIN_SHAPE, tint * kind.ground_bgr),
        plain(SKIN_SHAPE, tint * kind.flush_bgr),
        np.clip(0.4 + 0.25 * flush, 0, 1),
    )
    pores = noise(rng, SKIN_SHAPE, 2)
    skin = shaded(skin, 1 + (0.035 * pores if kind.pitted else 0.25 * (pores > 2.3)))
    stem = (int(rng.integers(SKIN_SHAPE[1])), 30)
    cv2.ellipse(skin, (stem, (14, 7), 0), (45, 95, 100), cv2.FILLED, cv2.LINE_AA)
    blemished = np.zeros(SKIN_SHAPE, np.float32)
    if grade in RADIUS_BY_GRADE:
        for longitude in longitudes:
            centre = np.array([longitude * SKIN_SHAPE[1], rng.uniform(0.45, 0.6) * SKIN_SHAPE[0]])
            radius_px = rng.uniform(*RADIUS_BY_GRADE[grade]) * SKIN_SHAPE[1] / np.pi
            skin, opacity = paint_blemish(rng, skin, centre, radius_px)
            blemished = np.maximum(blemished, opacity)
    return skin, blemished


@dataclass(frozen=True)
class _Ball:
    skin_x: Floats
    skin_y: Floats
    light: Floats
    gleam: Picture
    alpha: Picture


@cache
def _ball(variety: str) -> _Ball:
    kind = SHAPES[variety]
    height = round(VIEW_SIDE * kind.elongation)
    x, y = np.meshgrid(np.linspace(-1, 1, VIEW_SIDE), np.linspace(-1, 1, height))
    bearing = np.arctan2(x, -y)
    at_poles = np.exp(-((np.sin(bearing) / 0.25) ** 2))
    # Long citrus has a nipple at each end, and apples a dimple.
    bulge = 0.1 if kind.elongation > 1.2 else 0 if kind.pitted else -0.07
    rim = (1 + bulge * at_poles + 0.012 * np.cos(3 * bearing)) / (1.02 + max(bulge, 0))
    rim = np.full_like(rim, 0.98) if variety == BALL else rim
    x, y = x / rim, y / rim
    z = np.sqrt(np.clip(1 - x**2 - y**2, 0, 1))
    facing_lamp = np.clip(-0.3 * x - 0.4 * y + 0.866 * z, 0, 1)
    gleam = facing_lamp ** (25 if kind.pitted else 70) * (45 if kind.pitted else 110)
    return _Ball(
        (np.arctan2(x, z) / (2 * np.pi) * SKIN_SHAPE[1]).astype(np.float32),
        ((np.arcsin(np.clip(y, -1, 1)) / np.pi + 0.5) * (SKIN_SHAPE[0] - 1)).astype(np.float32),
        (0.5 + 0.52 * facing_lamp).astype(np.float32),
        cv2.cvtColor(gleam.astype(np.uint8), cv2.COLOR_GRAY2BGR),
        (np.clip((1 - np.hypot(x, y)) * VIEW_SIDE / 2, 0, 1) * 255).astype(np.uint8),
    )


def wrapped(skin_map: Floats, variety: str, turns: float) -> Floats:
    """The side of a skin map that faces the camera after so many turns."""
    ball = _ball(variety)
    skin_x = ball.skin_x + np.float32(turns % 1 * SKIN_SHAPE[1])
    return cv2.remap(skin_map, skin_x, ball.skin_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def view_of(skin_bgr: Picture, variety: str, turns: float) -> Picture:
    """The lit fruit as a cut-out."""
    ball = _ball(variety)
    lit = cv2.add(shaded(wrapped(skin_bgr, variety, turns), ball.light), ball.gleam)
    return np.dstack([lit, ball.alpha])
