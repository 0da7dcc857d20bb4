"""Calibrating size and weight."""

from __future__ import annotations

import base64

from fastapi import APIRouter
from pydantic import BaseModel, Field

from edge.console.context import Camera, OpenRecords, WithContext
from edge.errors import InputError
from edge.grading.size_calibration import measure_ball
from edge.lots import weighing
from edge.media.pictures import as_jpeg
from edge.status.station import Station
from edge.store.records import Row
from edge.store.scale import Scale, save_scale, undo_scale
from edge.types import View

router = APIRouter(prefix="/api", tags=["size"])

BALL_WAIT_S = 15
SURELY_FRUIT = 0.9


class Ball(BaseModel):
    ball_mm: float = Field(ge=10, le=300)
    height_mm: float | None = Field(default=None, le=10_000, description="From lens to belt.")


class Weighed(BaseModel):
    fruit: int = Field(ge=1, le=1000, description="How many of the latest fruit.")
    grams: float = Field(gt=0, allow_inf_nan=False, description="What they weigh together.")


def _measured(station: Station, camera: int, ball: Ball) -> tuple[Scale, View]:
    if any(alarm.stops and alarm.subject == "camera" for alarm in station.health.alarms()):
        raise InputError("There is no picture to calibrate from. See to the camera first.")
    return measure_ball(
        station.live_views[camera].frames(BALL_WAIT_S), ball.ball_mm, ball.height_mm
    )


@router.post("/size/measure")
def measure(context: WithContext, camera: Camera, ball: Ball) -> Row:
    """Measures a ball that is under the camera in the next 15 s, and changes nothing."""
    (scale, view), grader = _measured(context.station, camera, ball), context.station.grader
    fruit = grader.judge.varieties.fruit_probability(grader.first_look([view]))
    before = context.station.lots.current.scales.get(camera)
    return {
        "scale": scale,
        "picture": base64.b64encode(as_jpeg(view.crop_bgr)).decode(),
        "looks_like_fruit": fruit >= SURELY_FRUIT,
        # Of every size from now on, as a share.
        "change": before and scale.ball_mm / before.millimetres(scale.ball_px) - 1,
    }


@router.put("/size")
def use_scale(context: WithContext, camera: Camera, scale: Scale) -> Scale:
    """Takes up a scale that was measured."""
    save_scale(context.state, scale, context.station.source.origin, camera)
    context.station.lots.refresh()
    return scale


@router.post("/size")
def calibrate_size(context: WithContext, camera: Camera, ball: Ball) -> Scale:
    """Measures a ball and takes its scale up, in one step."""
    return use_scale(context, camera, _measured(context.station, camera, ball)[0])


@router.post("/size/undo", status_code=204)
def undo(context: WithContext, camera: Camera) -> None:
    """Puts back the scale from before the last calibration."""
    undo_scale(context.state, context.station.source.origin, camera)
    context.station.lots.refresh()


@router.post("/weight")
def calibrate_weight(context: WithContext, records: OpenRecords, weighed: Weighed) -> Row:
    """Learns weights from the latest few fruit, weighed together."""
    density = weighing.calibrate_weight(records, weighed.grams, weighed.fruit)
    context.station.lots.refresh()
    return {"grams_a_cm3": density}
