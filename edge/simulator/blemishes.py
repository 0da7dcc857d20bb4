"""Paints skin defects: rot, mould, scars, bruises, specks, canker and splits."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from edge.simulator.textures import blended, noise, plain, shaded
from edge.types import Floats, Picture

# A defect's radius as a share of the fruit's diameter.
RADIUS_BY_GRADE = {"medium": (0.05, 0.1), "bad": (0.17, 0.42)}

# Takes the skin, each pixel's depth into the patch (1 at its middle, 0 at its rim) and the
# patch's radius. Returns the paint and its opacity.
Painter = Callable[[np.random.Generator, Picture, Floats, float], tuple[Picture, Floats]]


def patch_depth(
    rng: np.random.Generator, shape: tuple[int, ...], centre_xy: Floats, radius_px: float
) -> Floats:
    """A ragged patch: 1 at its middle, 0 at its rim and negative outside."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    squeeze = rng.uniform(0.75, 1.33)
    distance = np.hypot((x - centre_xy[0]) * squeeze, (y - centre_xy[1]) / squeeze) / radius_px
    ragged = noise(rng, shape, radius_px * rng.uniform(0.4, 1)) * rng.uniform(0.05, 0.22)
    return np.asarray(1 - distance + ragged, np.float32)


def paint_blemish(
    rng: np.random.Generator,
    skin_bgr: Picture,
    centre_xy: Floats,
    radius_px: float,
    painter: Painter | None = None,
) -> tuple[Picture, Floats]:
    """The blemished skin, and how strongly each pixel was painted."""
    depth = patch_depth(rng, skin_bgr.shape, centre_xy, radius_px)
    painter = painter or PAINTERS[rng.integers(len(PAINTERS))]
    paint, opacity = painter(rng, skin_bgr, depth, radius_px)
    # The paint keeps the fruit's own light and shade, or it would look stuck on.
    brightness = cv2.blur(skin_bgr.max(axis=2), (5, 5)).astype(np.float32)
    lighting = np.clip(brightness / (np.median(brightness[depth > -0.5]) + 1), 0.4, 1.3)
    opacity = np.clip(opacity, 0, 1)
    return blended(skin_bgr, shaded(paint, lighting), opacity), opacity


def _rough(
    rng: np.random.Generator, like: Picture, colour_bgr: tuple[int, int, int], roughness: float
) -> Picture:
    tint = np.multiply(colour_bgr, rng.uniform(0.75, 1.2) * rng.uniform(0.9, 1.1, 3))
    grain = noise(rng, like.shape, rng.uniform(1.5, 7)) * roughness * rng.uniform(0.5, 1.5)
    return shaded(plain(like.shape, tint), 1 + grain)


def _rot(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    core = np.clip(depth * rng.uniform(0.3, 2.5) + 0.1 * noise(rng, skin.shape, radius_px), 0, 1)
    paint = blended(
        _rough(rng, skin, (35, 78, 135), 0.06), _rough(rng, skin, (24, 30, 42), 0.2), core
    )
    return paint, depth * rng.uniform(3, 12)


def _mould(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    spores = ((105, 130, 95), (145, 145, 105), (115, 120, 120), (60, 68, 62))[rng.integers(4)]
    ripe = np.clip((depth - rng.uniform(0.1, 0.6)) * 5, 0, 1)
    paint = blended(_rough(rng, skin, (205, 215, 215), 0.08), _rough(rng, skin, spores, 0.13), ripe)
    return paint, depth * 7 + 0.5 * noise(rng, skin.shape, 2) * (depth > -0.1)


def _scar(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    gaps = noise(rng, skin.shape, radius_px * rng.uniform(0.1, 0.5), stretch=rng.uniform(1, 3))
    cork = ((95, 122, 145), (55, 85, 115), (50, 58, 66))[rng.integers(3)]
    return _rough(rng, skin, cork, 0.17), np.minimum(depth * 6, (gaps + 0.8) * 2)


def _bruise(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    browned = cv2.addWeighted(skin, 0.2, _rough(rng, skin, (30, 58, 92), 0.1), 0.7, 0)
    folds = noise(rng, skin.shape, max(2, radius_px * 0.15), stretch=5) * rng.uniform(0, 0.25)
    return shaded(browned, 1 + folds), np.minimum(depth * rng.uniform(2.5, 5), 0.9)


def _specks(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    dots = noise(rng, skin.shape, max(2, radius_px * rng.uniform(0.06, 0.25)))
    opacity = np.minimum((dots - rng.uniform(0.3, 0.9)) * 4, (depth + 0.4) * 4)
    return _rough(rng, skin, (24, 34, 52), 0.2), opacity


def _canker(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    lesions: Floats = np.zeros(depth.shape, np.float32)
    sites = np.argwhere(depth > min(-0.3, depth.max() - 0.1))
    for y, x in sites[rng.integers(len(sites), size=rng.integers(5, 16))].tolist():
        cv2.circle(lesions, (x, y), round(radius_px * rng.uniform(0.1, 0.26)) + 1, 1, cv2.FILLED)
    lesions = cv2.blur(lesions, (int(radius_px * 0.15) + 2,) * 2)
    rim, scab = _rough(rng, skin, (22, 38, 62), 0.2), _rough(rng, skin, (60, 95, 130), 0.3)
    return blended(rim, scab, np.clip(lesions * 4 - 3, 0, 1) * rng.random()), lesions * 2 - 0.2


def _split(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    y, x = np.indices(depth.shape, np.float32)
    middle_y, middle_x = np.unravel_index(depth.argmax(), depth.shape)
    angle = rng.uniform(0, np.pi)
    across = ((x - middle_x) * np.cos(angle) + (y - middle_y) * np.sin(angle)) / radius_px
    gape = (depth + 0.3) * 0.25 - np.abs(across + 0.07 * noise(rng, skin.shape, radius_px * 0.6))
    lips, hollow = _rough(rng, skin, (80, 125, 165), 0.15), _rough(rng, skin, (20, 28, 45), 0.2)
    return blended(lips, hollow, np.clip(gape * 10, 0, 1)), gape * 20


PAINTERS: tuple[Painter, ...] = (_rot, _rot, _mould, _scar, _bruise, _specks, _canker, _split)
DECAY_PAINTERS: tuple[Painter, ...] = (_rot, _mould)
