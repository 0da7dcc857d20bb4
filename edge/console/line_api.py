"""The line as it is now."""

from __future__ import annotations

import shutil

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field

from edge.console.context import ConsoleContext, OpenRecords, WithContext, with_reason
from edge.console.metrics import metrics_text
from edge.errors import InputError
from edge.grading.size_calibration import scale_from
from edge.language.arbiter import endpoint
from edge.lots.active import known_labels
from edge.outputs.wiring import drives_sorter
from edge.recipes import named_recipes
from edge.store.gallery import TaughtPhotos
from edge.store.pictures import latest_pictured
from edge.store.records import Row, lot_as_json
from edge.store.scale import save_scale

router = APIRouter(tags=["line"])

LATEST_REJECTS = 6
BALL_WAIT_S = 15


class Ball(BaseModel):
    ball_mm: float = Field(ge=10, le=300)
    height_mm: float | None = Field(default=None, le=10_000, description="From lens to belt.")


@router.get("/health")
async def health(context: WithContext) -> Response:
    """200 while a sorter may rely on the grader, and 503 otherwise. The body lists the alarms."""
    status = context.station.status()
    return JSONResponse(status, 200 if status["ready"] else 503)


@router.get("/metrics", response_class=Response)
def metrics(context: WithContext) -> Response:
    """For Prometheus."""
    return Response(metrics_text(context.station), media_type=CONTENT_TYPE_LATEST)


@router.get("/api/status")
def status(context: WithContext, records: OpenRecords) -> Row:
    """As /health, with the open lot, its declared variety, shares and rejects, and the parts."""
    now, declared = context.station.status(), context.station.lots.current.terms.declared
    lot = records.lot(now["lot"])
    rejects = latest_pictured(records, now["lot"], ("reject",), LATEST_REJECTS)
    return now | {
        "lot": lot_as_json(lot) | context.shares(records, lot),
        "declared": declared and declared.variety,
        "rejects": list(map(with_reason, rejects)),
        "parts": _parts(context, now),
    }


def _parts(context: ConsoleContext, now: Row) -> Row:
    """What each would say if it had no alarm."""
    config, live = context.config, context.station.source.live
    links = {"arbiter": endpoint(config.arbiter), "MQTT": config.mqtt.host}
    sorters = {"Modbus": config.sorter.modbus_port, "pins": config.sorter.pins}
    driven = drives_sorter(config.sorter, live=live)
    return {
        "camera": f"{now['frames_per_s']:.0f} frames/s",
        "link": ", ".join(name for name, used in links.items() if used) or "not used",
        "sorter": ", ".join(name for name, used in sorters.items() if used and driven)
        or "not used",
        "disk": f"{shutil.disk_usage(context.state).free / 1e9:.1f} GB free",
    }


@router.get("/api/picture", response_class=Response)
def picture(context: WithContext) -> Response:
    """The overlay as a JPEG, with its age in X-Age-Ms. 204 until one has been drawn."""
    if not (drawn := context.station.live_view.jpeg()):
        return Response(status_code=204)
    return Response(
        drawn[0], media_type="image/jpeg", headers={"X-Age-Ms": f"{drawn[1] * 1e3:.0f}"}
    )


@router.get("/api/choices")
def choices(context: WithContext) -> Row:
    """The recipes, varieties and grades that the other calls take, and the size calibration."""
    labels, lots = known_labels(context.manifest, context.state), context.station.lots
    recipes = dict.fromkeys(
        [*named_recipes(context.state), lots.usual.name, lots.current.recipe.name]
    )
    return {
        "recipes": list(recipes),
        "varieties": sorted(labels["variety"]),
        "taught": TaughtPhotos(context.state).varieties(),
        "grades": labels["grade"],
        "scale": lots.current.scale,
    }


@router.post("/api/size")
def calibrate_size(context: WithContext, ball: Ball) -> Row:
    """Learns millimetres from a ball that lies or passes under the camera in the next 15 s."""
    station = context.station
    if any(alarm.stops and alarm.subject == "camera" for alarm in station.health.alarms()):
        raise InputError("There is no picture to calibrate from. See to the camera first.")
    scale = scale_from(station.live_view.frames(BALL_WAIT_S), ball.ball_mm, ball.height_mm)
    save_scale(context.state, scale, station.source.origin)
    station.lots.refresh()
    return scale.model_dump()
