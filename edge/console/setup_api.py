"""Setting a line up. A change is kept in the state's folder, and starts the line again."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Body, Path, Response
from pydantic import BaseModel, ConfigDict

from edge.belt.alignment import as_settings
from edge.console.context import Camera, WithContext, aged_jpeg
from edge.errors import InputError
from edge.inspection.readings import Reading, gains_for_card, readings_of
from edge.media.pictures import as_jpeg, balanced, with_long_side
from edge.settings.config import SimulatedScene
from edge.settings.cropping import moved_with_crop
from edge.status.station import Station
from edge.store.records import Row
from edge.store.setup import Setup
from edge.types import Frame, Shown

router = APIRouter(prefix="/api/setup", tags=["set-up"])

PICTURE_SIDE_PX = 960
FRESH_S, WAIT_S = 1, 2
# A gate is tried only when the belt has been seen empty for so long.
CLEAR_FOR_S = 3


class Changes(BaseModel):
    """Each as in the settings' file. The first three are the camera's, and the rest the belt's."""

    model_config = ConfigDict(extra="forbid")

    crop: tuple[float, float, float, float] = (0, 0, 1, 1)
    exposure_ms: float | None = None
    angle_deg: float = 0
    direction: str = "auto"
    lanes: int = 1
    lane_edges: list[float] = []
    rollers: bool = False


def _start_again(station: Station, change: Callable[[Setup], None]) -> None:
    if not (station.source.live or station.source.simulated_travel):
        raise InputError("A recording cannot be set up, since it would be graded twice.")
    change(station.setup)
    station.new_settings.set()


def _save(station: Station, settings: Mapping[str, Any]) -> None:
    _start_again(station, lambda setup: setup.change(settings))


def _fresh(station: Station, camera: int) -> tuple[Frame, list[Shown]]:
    until_s = time.monotonic() + WAIT_S
    while not (latest := station.live_views[camera].latest()) or latest[2] > FRESH_S:
        if time.monotonic() > until_s:
            raise InputError("There is no picture. See to the camera first.")
        time.sleep(0.02)
    return latest[:2]


@router.get("")
def setup(context: WithContext) -> Row:
    """The settings in force. While `starting` is true, newer ones are about to be."""
    station, config = context.station, context.config
    return {
        "starting": station.new_settings.is_set(),
        "can_undo": station.setup.can_undo,
        "cameras": [
            dict(camera) | {"sized": number in station.lots.current.scales}
            for number, camera in enumerate(config.mounted)
        ],
        "live": station.source.live,
        "belt": config.belt,
        "gates": config.sorter.gates if station.sorter else [],
        "shows": station.source.simulated_travel and config.simulator.shows,
    }


@router.get("/picture", response_class=Response)
def picture(context: WithContext, camera: Camera) -> Response:
    """The camera's whole picture as a JPEG, before its crop."""
    if not (latest := context.station.live_views[camera].latest()):
        return aged_jpeg(None)
    frame, _, age_s = latest
    whole = frame.image_bgr if frame.uncropped_bgr is None else frame.uncropped_bgr
    shown = balanced(
        with_long_side(whole, PICTURE_SIDE_PX), context.config.mounted[camera].colour_gains
    )
    return aged_jpeg((as_jpeg(shown), age_s))


@router.get("/readings")
def readings(context: WithContext, camera: Camera) -> dict[str, Reading]:
    """Blur and smear as shares of what stops the line, brightness, glare, and a fruit's pixels."""
    frame, shown = _fresh(context.station, camera)
    return readings_of(frame.image_bgr, [fruit.box_xyxy for fruit in shown])


@router.patch("", status_code=204)
def change(context: WithContext, camera: Camera, changes: Changes) -> None:
    """Changes only what is given. The gates' distances follow the first camera's crop."""
    own = ("crop", "exposure_ms", "angle_deg", *["direction"] * (camera > 0))
    paths = {
        f"cameras.{camera + 1}.{name}" if name in own else f"belt.{name}": value
        for name, value in changes.model_dump(mode="json", exclude_unset=True).items()
    }
    if "cameras.1.crop" in paths:
        paths |= moved_with_crop(context.config, changes.crop)
    _save(context.station, paths)


@router.post("/white-balance")
def balance(context: WithContext, camera: Camera) -> Row:
    """Makes a card that lies in the middle of the picture grey."""
    frame, _ = _fresh(context.station, camera)
    gains = gains_for_card(frame.image_bgr, context.config.mounted[camera].colour_gains)
    _save(context.station, {f"cameras.{camera + 1}.colour_gains": gains})
    return {"colour_gains": gains}


@router.post("/align")
def align(context: WithContext) -> Row:
    """Finds where each further camera stands, from the fruit that has just passed."""
    if not ((passings := context.station.passings) and (found := passings.alignments())):
        raise InputError("There is only one camera.")
    _save(context.station, settings := as_settings(found))
    return settings


@router.post("/gates/{number}/pulse", status_code=204)
def pulse(context: WithContext, number: Annotated[int, Path(ge=1)]) -> None:
    """Fires one ejector, numbered from 1 as in sorter.gates. The belt has to be seen empty."""
    station, gates = context.station, context.config.sorter.gates
    if not (station.sorter and number <= len(gates) and gates[number - 1].pin):
        raise InputError("The grader has no pin for that gate. Try it from the PLC.")
    if station.seen_empty_s < CLEAR_FOR_S or station.sorter.pulses_due:
        raise InputError("Fruit may be on the belt. Run it empty first.")
    station.sorter.pulse(gates[number - 1])


@router.post("/undo", status_code=204)
def undo(context: WithContext) -> None:
    """Puts back the set-up from before the last change."""
    _start_again(context.station, Setup.undo)


@router.put("/simulated", status_code=204)
def simulate(context: WithContext, shows: Annotated[SimulatedScene, Body(embed=True)]) -> None:
    """Lays fruit, a ball, a grey card or nothing on the simulated belt."""
    _start_again(context.station, lambda setup: setup.simulate(shows))
