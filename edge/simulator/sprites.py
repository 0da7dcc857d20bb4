"""Cut-outs (BGRA pictures cropped to their outline), and laying them on a scene."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge.errors import InputError
from edge.media.pictures import read_bgra
from edge.simulator.textures import blended, shaded
from edge.types import Floats, Mask, Picture

# JPEG ringing leaves white paper a little grey beside an outline.
WHITE_FROM = 228
MAX_SIDE_PX = 320


def read_cutout(path: Path) -> Picture:
    """The one object in a picture that has a transparent or a white ground."""
    bgra = shrunk(read_bgra(path), MAX_SIDE_PX)
    transparent = bgra[..., 3].min() < 128
    solid = bgra[..., 3] > 127 if transparent else bgra[..., :3].min(axis=2) < WHITE_FROM
    pieces, _ = cv2.findContours(solid.astype("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outline = max(pieces, key=cv2.contourArea, default=None)
    if outline is None or solid.all():
        raise InputError(f"{path} is no cut-out. Use one fruit on a white or transparent ground.")
    if not transparent:
        alpha = cv2.drawContours(np.zeros(solid.shape, "u1"), [outline], -1, 255, cv2.FILLED)
        bgra[..., 3] = cv2.GaussianBlur(cv2.erode(alpha, np.ones((3, 3), "u1")), (3, 3), 0)
    x, y, width, height = cv2.boundingRect(outline)
    return np.ascontiguousarray(bgra[y : y + height, x : x + width])


def shrunk(image: Picture, max_side_px: float) -> Picture:
    scale = max_side_px / max(image.shape[:2])
    if scale >= 1:
        return image
    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class Shadow:
    depth: float
    offset_xy: tuple[float, float]  # in lengths of the cut-out


SOFT_SHADOW = Shadow(0.4, (0.05, 0.08))


@dataclass(frozen=True)
class Placed:
    """Where a cut-out landed: a window of the scene, and the pixels that it covers there."""

    window: tuple[slice, slice]
    covered: Mask

    @property
    def box_xyxy(self) -> tuple[int, int, int, int]:
        x, y, width, height = cv2.boundingRect(self.covered.view(np.uint8))
        x, y = x + self.window[1].start, y + self.window[0].start
        return x, y, x + width, y + height


def place(
    scene_bgr: Picture,
    cutout: Picture,
    centre_xy: Floats | tuple[float, float],
    length_px: float,
    angle_deg: float = 0,
    shadow: Shadow | None = SOFT_SHADOW,
) -> Placed | None:
    """Draws the cut-out into the scene, or returns None if it falls outside."""
    cutout = shrunk(cutout, length_px * 1.3)
    reach = length_px * 0.8
    x0, y0 = (max(0, int(centre - reach)) for centre in centre_xy)
    x1 = min(scene_bgr.shape[1], int(centre_xy[0] + reach))
    y1 = min(scene_bgr.shape[0], int(centre_xy[1] + reach))
    if x1 - x0 < 4 or y1 - y0 < 4:
        return None
    middle = ((cutout.shape[1] - 1) / 2, (cutout.shape[0] - 1) / 2)
    transform: Floats = cv2.getRotationMatrix2D(
        middle, angle_deg, length_px / max(cutout.shape[:2])
    )
    transform[:, 2] += np.subtract(centre_xy, middle) - (x0, y0)
    size = (x1 - x0, y1 - y0)
    turned = cv2.warpAffine(cutout, transform, size)
    opacity = cv2.extractChannel(turned, 3).astype(np.float32) / 255
    covered = opacity > 0.5
    if not covered.any():
        return None
    window = (slice(y0, y1), slice(x0, x1))
    ground = scene_bgr[window]
    if shadow:
        shift = np.column_stack([np.eye(2), np.multiply(shadow.offset_xy, length_px)])
        softness = int(length_px * 0.14) + 1
        ground = shaded(
            ground,
            1 - shadow.depth * cv2.blur(cv2.warpAffine(opacity, shift, size), (softness,) * 2),
        )
    scene_bgr[window] = blended(ground, cv2.cvtColor(turned, cv2.COLOR_BGRA2BGR), opacity)
    return Placed(window, covered)
