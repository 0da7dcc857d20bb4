"""A fruit's measures, from what was measured in each of its views."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, median

from edge.decision.sides import ONE_SIDE_SHARE, Survey, surveys_of
from edge.types import Evidence

COLOUR_SHARES = ("red_share", "orange_share", "yellow_share", "green_share")


def shares_of(evidence: Sequence[Evidence]) -> dict[str, float]:
    """The measures that need no size calibration. Each share is of all the skin that was seen."""
    if not (skins := [seen.skin for seen in evidence if seen.skin]):
        return {}
    colours = zip(*(skin.colour_shares for skin in skins), strict=True)
    surveys = surveys_of(evidence)
    return {
        "blemish_share": round(max(_share(survey, "blemish_px2") for survey in surveys), 4),
        "decay_share": round(max(_share(survey, "decay_px2") for survey in surveys), 4),
        **{name: round(fmean(each), 3) for name, each in zip(COLOUR_SHARES, colours, strict=True)},
        "colour_index": round(fmean(skin.colour_index for skin in skins), 1),
        "length_over_width": round(median(skin.wide_px / skin.narrow_px for skin in skins), 2),
        "seen_share": round(max(survey.seen_share for survey in surveys), 2),
    }


def sizes_of(
    evidence: Sequence[Evidence],
    diameter_mm: float,
    mm_a_px: Mapping[int, float],
    density: float | None,
) -> dict[str, float]:
    """The measures in millimetres and grams.

    `mm_a_px` is by camera, and `density` is in grams a cubic centimetre.
    """
    sizes, surveys = {"diameter_mm": diameter_mm}, surveys_of(evidence)
    if not (skins := [(seen.skin, mm_a_px[seen.view.camera]) for seen in evidence if seen.skin]):
        return sizes

    def area_mm2(name: str) -> float:
        """Of one side, the view that shows the most counts. No sum is less than a single view."""
        sums = (
            sum(
                max(getattr(own, name) * mm_a_px[own.camera] ** 2 for own in side) for side in sides
            )
            for sides in (survey.sides for survey in surveys)
        )
        return round(float(max(*sums, *(getattr(skin, name) * mm**2 for skin, mm in skins))), 0)

    outline_mm2 = median(skin.narrow_px * skin.wide_px * mm**2 for skin, mm in skins)
    volume_cm3 = round(math.pi / 6 * outline_mm2 * diameter_mm / 1000, 1)
    return sizes | {
        "blemish_mm2": area_mm2("blemish_px2"),
        "decay_mm2": area_mm2("decay_px2"),
        "largest_blemish_mm2": round(max(skin.largest_px2 * mm**2 for skin, mm in skins), 0),
        "longest_blemish_mm": round(max(skin.longest_px * mm for skin, mm in skins), 1),
        "volume_cm3": volume_cm3,
        **({"weight_g": round(volume_cm3 * density, 1)} if density else {}),
    }


def _share(survey: Survey, area: str) -> float:
    of_sides = (
        fmean(getattr(own, area) / own.skin.seen_px2 for own in side) for side in survey.sides
    )
    return min(1, sum(of_sides) * ONE_SIDE_SHARE / survey.seen_share)
