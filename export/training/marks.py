"""Painters of marks beyond the simulator's, so that the skin model learns no short list."""

from __future__ import annotations

import cv2
import numpy as np

from edge.simulator.blemishes import Painter
from edge.simulator.textures import noise, plain, shaded
from edge.types import Floats, Picture
from export.training.augment import log_uniform, recoloured

# Brown, black, grey, white, tan and olive.
STAINS_BGR = (
    (30, 55, 95),
    (25, 25, 30),
    (110, 110, 110),
    (215, 220, 220),
    (110, 155, 185),
    (55, 85, 75),
)


def _stain(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    """Any dull colour, flat or grainy, with a hard or a soft edge."""
    first, second = rng.choice(STAINS_BGR, 2, p=(0.3, 0.25, 0.1, 0.1, 0.15, 0.1))
    colour = (first + (second - first) * rng.uniform(0, 0.5)) * rng.uniform(0.8, 1.2, 3)
    grain = noise(rng, skin.shape, rng.uniform(1.5, 12)) * rng.choice((0.03, 0.1, 0.2, 0.35))
    opacity = np.minimum(depth * log_uniform(rng, 4, 40), rng.uniform(0.6, 1.4))
    return shaded(plain(skin.shape, colour), 1 + grain), opacity


def _sunken(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    """The skin's own texture, darker and duller."""
    darker = recoloured(skin, rng.uniform(-20, 5), rng.uniform(0.5, 1), rng.uniform(0.35, 0.68))
    return darker, depth * log_uniform(rng, 5, 30)


def _scratches(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    lines: Floats = np.zeros(depth.shape, np.float32)
    sites = np.argwhere(depth > min(-0.8, depth.max() - 0.1))[:, ::-1]
    for _ in range(rng.integers(1, 4)):
        corners = rng.choice(sites, rng.integers(2, 4)).astype(np.int32)
        cv2.polylines(lines, [corners], False, 1, int(radius_px * rng.uniform(0.1, 0.4)) + 2)
    return _stain(rng, skin, depth, radius_px)[0], cv2.blur(lines, (2, 2))


def _browning(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    """Brown that shows through the skin, mottled and with a soft edge."""
    filter_bgr = np.array([rng.uniform(0.3, 0.6), rng.uniform(0.45, 0.7), rng.uniform(0.6, 0.85)])
    mottle = noise(rng, skin.shape, max(2, radius_px * rng.uniform(0.2, 0.8))) * rng.uniform(
        0, 0.15
    )
    brown = np.clip(skin * filter_bgr + rng.uniform(0, 15), 0, 255).astype(np.uint8)
    return shaded(brown, 1 + mottle), depth * log_uniform(rng, 2.5, 12)


def _soft_rot(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    """Smooth and evenly brown, with the skin's gloss."""
    brown = plain(skin.shape, np.multiply((28, 45, 80), rng.uniform(0.5, 1.7)))
    return cv2.addWeighted(skin, 0.15, brown, 0.85, 0), depth * log_uniform(rng, 5, 25)


def _spots(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    """Scab and black spot: small, soft and far apart."""
    spots: Floats = np.zeros(depth.shape, np.float32)
    sites = np.argwhere(depth > min(-2, depth.max() - 0.1))
    largest_px = max(skin.shape) * rng.uniform(0.02, 0.045)
    for y, x in sites[rng.integers(len(sites), size=rng.integers(3, 30))].tolist():
        cv2.circle(spots, (x, y), round(largest_px * rng.uniform(0.35, 1)), 1, cv2.FILLED)
    painter = (_stain, _sunken, _browning)[rng.integers(3)]
    return painter(rng, skin, depth, radius_px)[0], cv2.blur(spots, (3, 3)) * rng.uniform(0.7, 1.2)


def _russet(
    rng: np.random.Generator, skin: Picture, depth: Floats, radius_px: float
) -> tuple[Picture, Floats]:
    """A net of cork."""
    grain = noise(rng, skin.shape, rng.uniform(4, 12), rng.uniform(1, 3))
    net = (rng.uniform(0.4, 1) + depth.clip(0, 1) * 0.5 - np.abs(grain)) * 2
    cork = np.multiply((65, 105, 140), rng.uniform(0.7, 1.25))
    return plain(skin.shape, cork), np.minimum(np.minimum(net, (depth + 0.3) * 4), 0.85)


COSMETIC: tuple[Painter, ...] = (*[_stain] * 3, _scratches, _browning, _spots, _spots, _russet)
DECAYED: tuple[Painter, ...] = (_sunken, _soft_rot)
