"""When each fruit is looked at: at even steps of its way or its turn, in the order of its lane."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from edge.belt.scene import Fruit, Scene, Sighting
from edge.settings.config import BeltConfig

# Where a view counts as taken, in shares of the picture.
Spot = tuple[float, float]

# A last view may be put off by this much of the picture, so that decisions do not queue.
LEEWAY = 0.08
SAME_LANE = 0.6  # diameters


class DueView(NamedTuple):
    sighting: Sighting
    spot: Spot
    can_wait: bool


def due_views(
    config: BeltConfig,
    scene: Scene,
    taken: Mapping[Fruit, Sequence[Spot]],
    turned: Container[Fruit],
) -> tuple[list[DueView], list[DueView]]:
    """The last views of fruit, and the earlier ones.

    `taken` holds those of the undecided fruit. `turned` is the fruit that shows a new side.
    """
    last, earlier, undecided = list[DueView](), list[DueView](), list[Sighting]()
    # A search has taken its frame's time. Any other frame has the time for one decision.
    urgent = 0 if scene.searched else 1
    for sighting in (one for one in scene.sightings if one.fruit in taken):
        due = _due(config, scene, sighting, taken[sighting.fruit], turned=sighting.fruit in turned)
        if due and len(taken[sighting.fruit]) + 1 < config.views:
            earlier.append(due)
        elif due and not _is_behind(sighting, undecided):
            last.append(due)
            urgent = urgent if due.can_wait else len(last)
            continue
        if sighting.confirmed and not sighting.fixed:
            undecided.append(sighting)
    return list(islice(last, urgent)), earlier


def _due(
    config: BeltConfig, scene: Scene, sighting: Sighting, spots: Sequence[Spot], *, turned: bool
) -> DueView | None:
    if not (sighting.found and sighting.whole) or len(spots) >= config.views:
        return None
    size = scene.frame.image_bgr.shape[1::-1] * 2
    x0, y0, x1, y1 = (side / whole for side, whole in zip(sighting.box_xyxy, size, strict=True))
    if not scene.searched and not (sighting.carried and min(x0, y0, 1 - x1, 1 - y1) > 0):
        return None
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    apart = min((max(abs(x - at_x), abs(y - at_y)) for at_x, at_y in spots), default=1)
    if (overdue := apart - config.view_spacing) < 0 and not turned:
        return None
    low, high = (y0, y1) if scene.axis else (x0, x1)
    behind, ahead = (low, 1 - high) if scene.forward_sign > 0 else (1 - high, low)
    can_wait = sighting.carried and scene.is_skipping and not turned and overdue < LEEWAY < ahead
    return DueView(sighting, (x, y) if spots else _backdated(scene, (x, y), behind), can_wait)


def _is_behind(sighting: Sighting, leading: list[Sighting]) -> bool:
    reach_px = SAME_LANE * sighting.diameter_px
    return any(abs(one.across_px - sighting.across_px) < reach_px for one in leading)


def _backdated(scene: Scene, spot: Spot, behind: float) -> Spot:
    """The spot where the fruit was first wholly in the picture, which a search may be well past."""
    stride = scene.stride_px / scene.frame.image_bgr.shape[1 - scene.axis]
    back = max(0, min(behind, stride)) * scene.forward_sign
    return (spot[0], spot[1] - back) if scene.axis else (spot[0] - back, spot[1])
