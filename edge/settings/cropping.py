"""Keeps what is measured from the first camera's picture true when its crop moves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from edge.settings.cameras import DIRECTIONS_XY
from edge.settings.config import Config


def moved_with_crop(config: Config, crop: Sequence[float]) -> dict[str, Any]:
    """The settings that change if the first camera gets this crop, by their paths."""
    sorter, before = config.sorter, config.mounted[0].crop
    if config.belt.direction == "auto":
        return {}
    way_xy = DIRECTIONS_XY[config.belt.direction]
    along = 0 if way_xy[0] else 1
    length = before[along + 2] - before[along]
    grown = (crop[along + 2] - crop[along]) / length
    # How far the picture's middle goes towards the sorter, in its old lengths.
    moved = way_xy[along] * (sum(crop[along::2]) - sum(before[along::2])) / 2 / length
    if grown <= 0 or (grown, moved) == (1, 0):
        return {}
    moves: dict[str, Any] = {
        f"cameras.{number}.offset": round((camera.offset - moved) / grown, 3)
        for number, camera in enumerate(config.mounted[1:], start=2)
    }
    if sorter.view_mm:
        moved_mm, encoder = moved * sorter.view_mm, sorter.encoder
        moves["sorter.view_mm"] = round(sorter.view_mm * grown, 1)
        moves["sorter.gates"] = [
            gate.model_dump(mode="json") | {"distance_mm": round(gate.distance_mm - moved_mm, 1)}
            for gate in sorter.gates
        ]
        moves["sorter.encoder"] = encoder.model_dump(mode="json") | {
            "cup_shift_mm": round(encoder.cup_shift_mm + moved_mm, 1)
        }
    return moves
