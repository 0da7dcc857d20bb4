"""Random natural-looking fields, cheap enough to use for every training picture."""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np

from edge.types import Floats, Picture

FIELD_SIDE = 512
FEATURE_PX = 16


@cache
def _field() -> Floats:
    rng = np.random.default_rng(0)
    field = np.zeros((FIELD_SIDE, FIELD_SIDE), np.float32)
    for cells, strength in ((32, 1.0), (64, 0.5), (128, 0.28), (256, 0.15)):
        coarse = rng.standard_normal((cells, cells), np.float32)
        field += strength * cv2.resize(coarse, field.shape, interpolation=cv2.INTER_CUBIC)
    field /= field.std()
    return field


def noise(
    rng: np.random.Generator, shape: tuple[int, ...], feature_px: float, stretch: float = 1
) -> Floats:
    """Cloudy noise of unit spread. `stretch` draws its features out along the x axis."""
    step = FEATURE_PX / feature_px
    x, y = rng.uniform(0, FIELD_SIDE, 2)
    return cv2.warpAffine(
        _field(),
        np.array([[step / stretch, 0, x], [0, step, y]]),
        (shape[1], shape[0]),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )


def shaded(image_bgr: Picture, gain: Floats) -> Picture:
    """The picture with each pixel's brightness multiplied by `gain`."""
    gains = cv2.cvtColor(gain.astype(np.float32, copy=False), cv2.COLOR_GRAY2BGR)
    return cv2.multiply(image_bgr, gains, dtype=cv2.CV_8U)


def blended(under: Picture, over: Picture, opacity: Floats) -> Picture:
    opacity = opacity.astype(np.float32, copy=False)
    return cv2.blendLinear(over, under, opacity, 1 - opacity)


def plain(shape: tuple[int, ...], colour_bgr: Floats | tuple[float, ...]) -> Picture:
    pixel = np.clip(colour_bgr, 0, 255).astype(np.uint8).reshape(1, 1, 3)
    return cv2.resize(pixel, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST)
