"""Whether a view is good enough to grade. It goes by edges, so a smooth skin counts for nothing."""

from __future__ import annotations

import cv2
import numpy as np

from edge.media.pictures import resized
from edge.types import Picture, PictureFault

SIDE_PX = 80
# In pixels of that side: the blur that is added to measure by, and the most that a view may have.
PROBE_BLUR, MAX_BLUR = 2.0, 2.4
# One way only, more is borne: a fast belt always smears a little.
MAX_SMEAR = 3.6
# Of the edges, the share that is looked at. Of those the sharpest count: a lens has a depth.
STRONGEST, SHARPEST = 0.04, 0.25
MIN_CONTRAST, DARK_BELOW = 48, 70
# Where nothing at all is dark, a veil lies over the picture.
VEILED_FROM, MIN_VEILED_CONTRAST = 120, 70
BURNT_FROM, MAX_BURNT_SHARE = 245, 0.5


def fault_in_view(crop_bgr: Picture) -> PictureFault | None:
    small = resized(crop_bgr, SIDE_PX, SIDE_PX)
    middle = small[SIDE_PX // 3 : -SIDE_PX // 3, SIDE_PX // 3 : -SIDE_PX // 3]
    if (middle.min(axis=2) >= BURNT_FROM).mean() > MAX_BURNT_SHARE:
        return "overexposed"
    low, high = _levels(seen := _unpadded(small))
    if (high - low).max() < (MIN_VEILED_CONTRAST if low.min() > VEILED_FROM else MIN_CONTRAST):
        return "dark" if high.max() < DARK_BELOW else "hazy"
    least, most = sorted(_blurs(seen, high - low))
    return "blurred" if least > MAX_BLUR else "smeared" if most > MAX_SMEAR else None


def blur_and_smear(crop_bgr: Picture) -> tuple[float, float]:
    """Each as a share of the most that a view may have."""
    low, high = _levels(seen := _unpadded(resized(crop_bgr, SIDE_PX, SIDE_PX)))
    least, most = sorted(_blurs(seen, high - low))
    return least / MAX_BLUR, most / MAX_SMEAR


def _unpadded(small: Picture) -> Picture:
    """The grey that pads a crop at the picture's edge would pass for a sharp, strong edge."""
    rows, columns = map(_uneven_rows, (small, cv2.transpose(small)))
    if not len(rows) * len(columns):
        return small
    seen = small[rows[0] + 1 : rows[-1], columns[0] + 1 : columns[-1]]
    return seen if min(seen.shape[:2]) > 8 else small


def _uneven_rows(picture: Picture) -> Picture:
    return np.flatnonzero(np.ptp(picture.reshape(len(picture), -1), axis=1))


def _levels(seen: Picture) -> tuple[Picture, Picture]:
    """Each channel's darkest and brightest, but for a few pixels."""
    levels = np.sort(seen[::2, ::2].reshape(-1, 3), axis=0, kind="stable")
    return levels[len(levels) // 50], levels[-1 - len(levels) // 50]


def _blurs(seen: Picture, contrasts: Picture) -> list[float]:
    """The width of the edges across and down, by how little a further blur flattens them."""
    levels = seen[..., int(contrasts.argmax())].astype(np.float32)
    softened, blurs = cv2.GaussianBlur(levels, (0, 0), PROBE_BLUR), []
    for axis in (1, 0):
        before, after = (np.abs(np.diff(one, axis=axis)).ravel() for one in (levels, softened))
        strong = np.argpartition(after, -(count := int(STRONGEST * after.size) + 1))[-count:]
        flattening = np.sort(before[strong] / (after[strong] + 1e-3))[int(count * (1 - SHARPEST))]
        blurs.append(PROBE_BLUR / float(np.sqrt(max(flattening**2 - 1, 1e-3))))
    return blurs
