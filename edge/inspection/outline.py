"""Measures a fruit's outline to a fraction of a pixel, which its box cannot: lemons lie tilted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge.inspection.views import cut_view
from edge.kinds import plain_variety, same_name
from edge.settings.config import SizeConfig
from edge.types import Declared, Floats, Picture, View

RAYS, STEPS = 72, 96
# The edge is sought between these shares of the way from the middle to the view's side.
REACH = (0.45, 1.12)
# A shadow's edge is one of lightness alone.
LAB_WEIGHTS = np.array([0.35, 1, 1], np.float32)
MIN_EDGE = 1.0
BOX_SLACK = 1.1
# As shares of the radius, and of the rays.
MAX_STRAY, MIN_ON_OUTLINE = 0.03, 0.5
CLEARLY_LONG = 1.15
MAX_BALL_ELONGATION = 1.04
BALL_SIDE_PX, SEARCH_SIDE_PX = 160, 640


@dataclass(frozen=True)
class Widths:
    narrow_px: float
    wide_px: float


def widths_of(view: View) -> Widths | None:
    """The axes of the ellipse that fits the outline, or None if none fits it."""
    points, on_outline = _edge_points(view)
    # Stems, defects at the rim and neighbours lead some rays astray.
    for allowed in (0.12, 0.06, 0.04, MAX_STRAY, MAX_STRAY, MAX_STRAY):
        if on_outline.sum() < RAYS / 3:
            return None
        centre, axes, angle_deg = cv2.fitEllipse(points[on_outline])
        turn = cv2.getRotationMatrix2D((0, 0), angle_deg, 1)[:, :2]
        radii = np.linalg.norm((points - centre) @ turn.T / np.maximum(axes, 1) * 2, axis=1)
        on_outline = np.abs(radii - 1) < allowed
    if on_outline.mean() < MIN_ON_OUTLINE:
        return None
    to_picture = (view.window_xyxy[2] - view.window_xyxy[0]) / len(view.crop_bgr)
    return Widths(min(axes) * to_picture, max(axes) * to_picture)


def _edge_points(view: View) -> tuple[Floats, Floats]:
    """Where the colour last changes clearly along each ray, and whether it changes there at all."""
    crop_bgr, box, window = view.crop_bgr, np.array(view.box_xyxy), np.array(view.window_xyxy)
    middle, angles = (len(crop_bgr) - 1) / 2, np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
    bearings, radii = (
        np.column_stack([np.cos(angles), np.sin(angles)]),
        middle * np.linspace(*REACH, STEPS),
    )
    places = (middle + bearings[:, None] * radii[:, None]).astype(np.float32)
    lab = cv2.cvtColor(crop_bgr, cv2.COLOR_BGR2Lab).astype(np.float32) * LAB_WEIGHTS
    rays = cv2.remap(
        lab, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    change = np.linalg.norm(np.gradient(cv2.blur(rays, (5, 1)), axis=1), axis=2)
    half_box = (box[2:] - box[:2]) / (window[2:] - window[:2]) * middle
    change *= (np.abs(places - middle) <= half_box * BOX_SLACK).all(axis=2)
    # A defect's own edge may be the stronger, but the fruit's lies further out.
    crests = (change >= cv2.dilate(change, np.ones((1, 9)))) & (
        change >= 0.4 * change.max(axis=1, keepdims=True)
    )
    outermost = STEPS - 1 - crests[:, ::-1].argmax(axis=1)
    peaks = np.take_along_axis(change, outermost[:, None], axis=1)
    # The middle of the edge, and not its steepest step: motion smears it.
    near = np.abs(np.arange(STEPS) - outermost[:, None]) <= 8
    weights = np.maximum(change - 0.4 * peaks, 0) * near + 1e-9
    edges = (weights * radii).sum(axis=1) / weights.sum(axis=1)
    return (middle + bearings * edges[:, None]).astype(np.float32), peaks[:, 0] >= MIN_EDGE


def equator_px(
    views: Sequence[View], declared: Declared | None, config: SizeConfig
) -> float | None:
    """A long fruit's equator is its narrow way across, and a flat one's its wide way.

    Only the lot's declaration gives the shape, so that no guess at a name can change a size.
    """
    measured = [(w.narrow_px, w.wide_px) for view in views if (w := widths_of(view))]
    if not measured:
        return None
    narrow, wide = np.median(measured, axis=0).tolist()
    for name in (declared.variety, plain_variety(declared.kind or "")) if declared else ():
        for listed, equator in ((config.flat_varieties, wide), (config.long_varieties, narrow)):
            if any(same_name(name, other) for other in listed):
                return float(equator)
    return float(narrow if wide > CLEARLY_LONG * narrow else (narrow + wide) / 2)


def balls_in(image_bgr: Picture) -> list[tuple[float, View]]:
    """Each round thing wholly in the picture, and its diameter. The detector ignores balls."""
    zoom = min(1, SEARCH_SIDE_PX / max(image_bgr.shape))
    small = cv2.resize(image_bgr, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    found: list[tuple[Floats, float, View]] = []
    for channel in cv2.split(cv2.GaussianBlur(cv2.cvtColor(small, cv2.COLOR_BGR2Lab), (5, 5), 0)):
        circles = cv2.HoughCircles(
            channel, cv2.HOUGH_GRADIENT_ALT, 1, 20, param1=150, param2=0.8, minRadius=10
        )
        for x, y, radius in np.reshape([] if circles is None else circles, (-1, 3)) / zoom:
            box = np.array([x - radius, y - radius, x + radius, y + radius])
            whole = box.min() > 0 and (box[2:] < image_bgr.shape[1::-1]).all()
            if not whole or any(np.linalg.norm(centre - (x, y)) < radius for centre, *_ in found):
                continue
            widths = widths_of(view := cut_view(image_bgr, box, 1, BALL_SIDE_PX))
            if widths and widths.wide_px < MAX_BALL_ELONGATION * widths.narrow_px:
                found.append((np.array([x, y]), (widths.narrow_px + widths.wide_px) / 2, view))
    return [(diameter_px, view) for _, diameter_px, view in found]
