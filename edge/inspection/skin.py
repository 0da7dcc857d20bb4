"""Measures one view's skin from the skin model's masks: its marks, its colour and its shape."""

from __future__ import annotations

import cv2
import numpy as np

from edge.media.pictures import resized
from edge.types import SEEN_REACH, Floats, Mask, Picture, Skin, View

MASKS = ("fruit", "blemish", "decay")
MIN_FRUIT_CELLS = 100
# Where red ends, and orange, yellow and green, in OpenCV's half degrees of hue.
HUE_ENDS = (9, 21, 33, 100)
MIN_SATURATION, MIN_VALUE = 50, 25
# From linear blue, green and red to X, Y and Z as shares of daylight's white.
TO_XYZ = np.array([[0.1899, 0.3762, 0.4339], [0.0722, 0.7152, 0.2126], [0.8728, 0.1095, 0.0177]])


def skin_of(view: View, masks: Floats) -> Skin | None:
    """None if the masks show too little of a fruit. `masks` are in the order of `MASKS`."""
    fruit, side = _largest((masks[0] > 0.5).view(np.uint8)), masks.shape[1]
    if cv2.countNonZero(fruit) < MIN_FRUIT_CELLS:
        return None
    # A cell of a ball's picture holds more skin the nearer it is to the rim.
    depth = cv2.distanceTransform(np.pad(fruit, 1), cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1]
    reach = 1 - (depth - 0.5) / depth.max()
    cell_px = (view.window_xyxy[2] - view.window_xyxy[0]) / side
    areas_px2 = (reach < SEEN_REACH) * cell_px**2 / np.sqrt(1 - np.minimum(reach, SEEN_REACH) ** 2)
    marks = masks[1] * (areas_px2 > 0)
    blemished = marks > 0.5
    largest_px2, longest_cells = _extents(blemished, areas_px2)
    small_bgr = resized(view.crop_bgr, side, side)
    colour_shares, colour_index = _colours(small_bgr, areas_px2 * ~blemished)
    moments = cv2.moments(fruit, binaryImage=True)
    spreads = [[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]
    narrow, wide = 4 * cell_px * np.sqrt(np.linalg.eigvalsh(spreads) / moments["m00"])
    decayed_px2 = areas_px2 * (masks[2] > masks[1] / 2)
    y, x = np.nonzero(blemished)
    bearings = np.arctan2(y - moments["m01"] / moments["m00"], x - moments["m10"] / moments["m00"])
    out = reach[blemished]
    facing = out * np.cos(bearings), out * np.sin(bearings), np.sqrt(1 - out**2)
    return Skin(
        marks=marks,
        seen_px2=float(areas_px2.sum()),
        blemish_px2=float(areas_px2[blemished].sum()),
        decay_px2=float(decayed_px2[blemished].sum()),
        largest_px2=largest_px2,
        longest_px=longest_cells * cell_px,
        colour_shares=colour_shares,
        colour_index=colour_index,
        narrow_px=float(narrow),
        wide_px=float(wide),
        spots=np.column_stack([*facing, areas_px2[blemished], decayed_px2[blemished]]),
    )


def _largest(mask: Mask) -> Mask:
    """The mask's largest piece, without its holes."""
    pieces = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    chosen = sorted(pieces, key=cv2.contourArea)[-1:]
    return cv2.drawContours(np.zeros_like(mask), chosen, -1, 1, cv2.FILLED)


def _extents(blemished: Mask, areas_px2: Floats) -> tuple[float, float]:
    """The area of the largest blemish, and the length in cells of the longest."""
    if not blemished.any():
        return 0, 0
    numbers = cv2.connectedComponents(blemished.view(np.uint8))[1]
    pieces = cv2.findContours(blemished.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return (
        float(np.bincount(numbers.ravel(), areas_px2.ravel())[1:].max()),
        max(2 * cv2.minEnclosingCircle(piece)[1] + 1 for piece in pieces[0]),
    )


def _colours(small_bgr: Picture, areas_px2: Floats) -> tuple[Floats, float]:
    """The shares of red, orange, yellow and green skin, and the citrus colour index.

    Glare and deep shade have no hue to go by, and are left out.
    """
    hue, saturation, value = cv2.split(cv2.cvtColor(small_bgr, cv2.COLOR_BGR2HSV))
    coloured = (saturation >= MIN_SATURATION) & (value >= MIN_VALUE) & (areas_px2 > 0)
    if not coloured.any():
        return np.zeros(len(HUE_ENDS)), 0
    # Past green comes the purple of a dark red skin.
    bands = np.searchsorted(HUE_ENDS, hue[coloured], side="right") % len(HUE_ENDS)
    shares = np.bincount(bands, areas_px2[coloured], len(HUE_ENDS))
    levels = np.array(cv2.mean(small_bgr, coloured.view(np.uint8))[:3]) / 255
    x, y, z = TO_XYZ @ ((levels + 0.055) / 1.055) ** 2.4
    # 1000 a / (L b) in Hunter's Lab. Skin that is not yellowish at all has a b near zero.
    a, b = 172.3 * (x - y) / np.sqrt(y), max(1, 67.2 * (y - z) / np.sqrt(y))
    return shares / shares.sum(), float(10 * a / (np.sqrt(y) * b))
