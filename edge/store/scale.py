"""How pixels become millimetres and grams, as the last calibrations found."""

from __future__ import annotations

import json
from pathlib import Path

from pydantic import Field, RootModel

from edge.errors import InputError
from edge.files import can_undo, undo, write_undoably, write_whole
from edge.settings.documents import Section, read_yaml
from edge.types import Origin


class Scale(Section):
    ball_mm: float = Field(gt=0)
    ball_px: float = Field(gt=0)
    # From the lens to the belt. With it, fruit that stands taller than the ball is not overrated.
    height_mm: float | None = None
    # It holds for pictures of this size only.
    frame_wh: tuple[int, int]
    calibrated_utc: str

    def millimetres(self, diameter_px: float) -> float:
        apparent_mm = self.ball_mm * diameter_px / self.ball_px
        if not self.height_mm:
            return round(apparent_mm, 1)
        # What is seen is the diameter over the distance to the equator, half a diameter up.
        seen = apparent_mm / (self.height_mm - self.ball_mm / 2)
        return round(seen * self.height_mm / (1 + seen / 2), 1)


def _file(state: Path, origin: Origin, camera: int) -> Path:
    """Each origin has its own, since a recording may be of any camera."""
    return state / f"scale-{origin}{f'-{camera + 1}' if camera else ''}.json"


def load_scale(state: Path, origin: Origin, camera: int = 0) -> Scale | None:
    path = _file(state, origin, camera)
    return read_yaml(path, Scale) if path.exists() else None


def any_scale(state: Path, origin: Origin | None) -> Scale | None:
    """The scale of this origin or, where that is not known, a camera's or a recording's."""
    if origin:
        return load_scale(state, origin)
    return load_scale(state, "camera") or load_scale(state, "recording")


def save_scale(state: Path, scale: Scale, origin: Origin, camera: int = 0) -> None:
    write_undoably(_file(state, origin, camera), scale.model_dump_json().encode())


def can_undo_scale(state: Path, origin: Origin, camera: int = 0) -> bool:
    return can_undo(_file(state, origin, camera))


def undo_scale(state: Path, origin: Origin, camera: int = 0) -> None:
    if not can_undo_scale(state, origin, camera):
        raise InputError("There is no calibration to undo.")
    undo(_file(state, origin, camera))


def load_densities(state: Path, origin: Origin) -> dict[str, float]:
    """Grams a cubic centimetre for each kind that was weighed, with "" for mixed lots."""
    path = state / f"density-{origin}.json"
    return read_yaml(path, RootModel[dict[str, float]]).root if path.exists() else {}


def save_densities(state: Path, densities: dict[str, float], origin: Origin) -> None:
    write_whole(state / f"density-{origin}.json", json.dumps(densities).encode())
