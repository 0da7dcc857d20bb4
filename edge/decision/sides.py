"""Shares a fruit's skin out among its views, so that a mark which two of them show counts once."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.types import SEEN_REACH, Evidence, Floats, Skin

# Views that look from within 20 degrees of each other show one side.
SAME_SIDE_COSINE = 0.94
SEEN_COSINE = math.sqrt(1 - SEEN_REACH**2)
ONE_SIDE_SHARE = (1 - SEEN_COSINE) / 2

# Points spread evenly over a ball.
_HEIGHTS, _BEARINGS = np.linspace(-0.999, 0.999, 1000), np.arange(1000) * math.pi * (3 - 5**0.5)
_POINTS = np.column_stack(
    [*(np.sqrt(1 - _HEIGHTS**2) * way(_BEARINGS) for way in (np.cos, np.sin)), _HEIGHTS]
)


@dataclass(frozen=True)
class OwnMarks:
    """The marks of one view, but for those that another side faces more squarely."""

    camera: int
    skin: Skin
    blemish_px2: float
    decay_px2: float


@dataclass(frozen=True)
class Survey:
    """Views whose directions are known against each other."""

    # Of the whole fruit's skin.
    seen_share: float
    sides: list[list[OwnMarks]]


def surveys_of(evidence: Sequence[Evidence]) -> list[Survey]:
    """One for all cameras or, where the fruit rolls, one for each."""
    together = defaultdict(list)
    for seen in evidence:
        view, facing = seen.view, seen.view.facing
        if seen.skin:
            rotation = facing.rotation if facing else np.eye(3)
            together[view.camera if facing and facing.rolled else 0].append(
                (view.camera, seen.skin, rotation)
            )
    return [_survey(views) for views in together.values()]


def _survey(views: list[tuple[int, Skin, Floats]]) -> Survey:
    directions: list[Floats] = []
    for _, _, rotation in views:
        if all(rotation[:, 2] @ other < SAME_SIDE_COSINE for other in directions):
            directions.append(rotation[:, 2])
    if len(directions) == 1:
        whole = [OwnMarks(n, skin, skin.blemish_px2, skin.decay_px2) for n, skin, _ in views]
        return Survey(ONE_SIDE_SHARE, [whole])
    towards, sides = np.transpose(directions), [list[OwnMarks]() for _ in directions]
    for camera, skin, rotation in views:
        side = (rotation[:, 2] @ towards).argmax()
        own = (skin.spots[:, :3] @ rotation.T @ towards).argmax(axis=1) == side
        sides[side].append(OwnMarks(camera, skin, *skin.spots[own, 3:].sum(axis=0).tolist()))
    return Survey(float(((_POINTS @ towards).max(axis=1) > SEEN_COSINE).mean()), sides)
