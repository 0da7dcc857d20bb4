"""The line as it is now."""

from __future__ import annotations

import shutil

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field

from edge.console.desk import AtDesk, Desk, OpenRecords, with_reason
from edge.console.metrics import metrics_text
from edge.errors import InputError
from edge.language.arbiter import endpoint
from edge.orders import known_labels
from edge.outputs.wiring import drives_sorter
from edge.recipes import named_recipes
from edge.sizing import scale_from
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
async def health(desk: AtDesk) -> Response:
    """200 while a sorter may rely on the grader, and 503 otherwise. The body lists the alarms."""
    status = desk.station.status()
    return JSONResponse(status, 200 if status["ready"] else 503)


@router.get("/metrics", response_class=Response)
def metrics(desk: AtDesk) -> Response:
    """For Prometheus."""
    return Response(metrics_text(desk.station), media_type=CONTENT_TYPE_LATEST)


@router.get("/api/status")
def status(desk: AtDesk, records: OpenRecords) -> Row:
    """As /health, with the open lot, its declared variety, shares and rejects, and the parts."""
    now, declared = desk.station.status(), desk.station.orders.current.terms.declared
    rejects = latest_pictured(records, now["lot"], ("reject",), LATEST_REJECTS)
    return now | {
        "lot": lot_as_json(records.lot(now["lot"])) | desk.shares.of(records, now["lot"]),
        "declared": declared and declared.variety,
        "rejects": list(map(with_reason, rejects)),
        "parts": _parts(desk, now),
    }


def _parts(desk: Desk, now: Row) -> Row:
    """What each would say if it had no alarm."""
    config, live = desk.grader.config, desk.station.source.live
    links = {"arbiter": endpoint(config.arbiter), "MQTT": config.mqtt.host}
    sorters = {"Modbus": config.sorter.modbus_port, "pins": config.sorter.pins}
    driven = drives_sorter(config.sorter, live=live)
    return {
        "camera": f"{now['frames_per_s']:.0f} frames/s",
        "link": ", ".join(name for name, used in links.items() if used) or "not used",
        "sorter": ", ".join(name for name, used in sorters.items() if used and driven)
        or "not used",
        "disk": f"{shutil.disk_usage(desk.state).free / 1e9:.1f} GB free",
    }


@router.get("/api/picture", response_class=Response)
def picture(desk: AtDesk) -> Response:
    """The overlay as a JPEG, with its age in X-Age-Ms. 204 until one has been drawn."""
    if not (drawn := desk.station.live_view.jpeg()):
        return Response(status_code=204)
    return Response(
        drawn[0], media_type="image/jpeg", headers={"X-Age-Ms": f"{drawn[1] * 1e3:.0f}"}
    )


@router.get("/api/choices")
def choices(desk: AtDesk) -> Row:
    """The recipes, varieties and grades that the other calls take, and the size calibration."""
    labels, orders = known_labels(desk.grader.bundle.manifest, desk.state), desk.station.orders
    recipes = dict.fromkeys(
        [*named_recipes(desk.state), orders.usual.name, orders.current.recipe.name]
    )
    return {
        "recipes": list(recipes),
        "varieties": sorted(labels["variety"]),
        "taught": TaughtPhotos(desk.state).varieties(),
        "grades": labels["grade"],
        "scale": orders.current.scale,
    }


@router.post("/api/size")
def calibrate_size(desk: AtDesk, ball: Ball) -> Row:
    """Learns millimetres from a ball that lies or passes under the camera in the next 15 s."""
    station = desk.station
    if any(alarm.stops and alarm.subject == "camera" for alarm in station.health.alarms()):
        raise InputError("There is no picture to calibrate from. See to the camera first.")
    scale = scale_from(station.live_view.frames(BALL_WAIT_S), ball.ball_mm, ball.height_mm)
    save_scale(desk.state, scale, station.source.origin)
    station.orders.refresh()
    return scale.model_dump()
