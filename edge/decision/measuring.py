"""A fruit's measures, from what was measured in each of its views."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean, median

from edge.types import Skin

COLOUR_SHARES = ("red_share", "orange_share", "yellow_share", "green_share")


def shares_of(skins: Sequence[Skin]) -> dict[str, float]:
    """The measures that need no size calibration. Each share is of all the skin that was seen."""
    if not skins:
        return {}
    colours = zip(*(skin.colour_shares for skin in skins), strict=True)
    return {
        "blemish_share": round(fmean(skin.blemish_px2 / skin.seen_px2 for skin in skins), 4),
        "decay_share": round(fmean(skin.decay_px2 / skin.seen_px2 for skin in skins), 4),
        **{name: round(fmean(each), 3) for name, each in zip(COLOUR_SHARES, colours, strict=True)},
        "colour_index": round(fmean(skin.colour_index for skin in skins), 1),
        "length_over_width": round(median(skin.wide_px / skin.narrow_px for skin in skins), 2),
    }


def sizes_of(
    skins: Sequence[Skin], diameter_mm: float, diameter_px: float, density: float | None
) -> dict[str, float]:
    """The measures in millimetres and grams. `density` is in grams a cubic centimetre.

    A mark may show in several views, so areas are those of the view that shows the most.
    """
    sizes, mm_a_px = {"diameter_mm": diameter_mm}, diameter_mm / diameter_px
    if not skins:
        return sizes
    outline_mm2 = median(skin.narrow_px * skin.wide_px for skin in skins) * mm_a_px**2
    volume_cm3 = round(math.pi / 6 * outline_mm2 * diameter_mm / 1000, 1)
    return sizes | {
        "blemish_mm2": round(max(skin.blemish_px2 for skin in skins) * mm_a_px**2),
        "decay_mm2": round(max(skin.decay_px2 for skin in skins) * mm_a_px**2),
        "largest_blemish_mm2": round(max(skin.largest_px2 for skin in skins) * mm_a_px**2),
        "longest_blemish_mm": round(max(skin.longest_px for skin in skins) * mm_a_px, 1),
        "volume_cm3": volume_cm3,
        **({"weight_g": round(volume_cm3 * density, 1)} if density else {}),
    }
