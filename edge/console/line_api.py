"""The line as it is now."""

from __future__ import annotations

import os
import shutil

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST

from edge.console.context import (
    Camera,
    ConsoleContext,
    OpenRecords,
    WithContext,
    aged_jpeg,
    with_reason,
)
from edge.console.metrics import metrics_text
from edge.language.arbiter import endpoint
from edge.lots.active import known_labels
from edge.lots.review import pictured
from edge.outputs.wiring import drives_sorter
from edge.store.gallery import TaughtPhotos
from edge.store.records import Row, lot_as_json
from edge.store.scale import can_undo_scale
from edge.types import MEASURES

router = APIRouter(tags=["line"])

LATEST_REJECTS = 6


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
    rejects = pictured(records, now["lot"], "reject", LATEST_REJECTS)
    return now | {
        "lot": lot_as_json(lot) | context.shares(records, lot),
        "declared": declared and declared.variety,
        "rejects": [with_reason(records, one) for one in rejects],
        "restarts": "NOTIFY_SOCKET" in os.environ,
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
def picture(context: WithContext, camera: Camera) -> Response:
    """The overlay as a JPEG, with its age in X-Age-Ms. 204 until one has been drawn."""
    return aged_jpeg(context.station.live_views[camera].jpeg())


@router.get("/api/choices")
def choices(context: WithContext, camera: Camera) -> Row:
    """The recipes, varieties and grades that the other calls take, and the size calibration."""
    labels, lots = known_labels(context.manifest, context.state), context.station.lots
    recipes = dict.fromkeys([*context.named_recipes(), lots.usual.name, lots.current.recipe.name])
    return {
        "recipes": list(recipes),
        "varieties": sorted(labels["variety"]),
        "taught": TaughtPhotos(context.state).varieties(),
        "grades": labels["grade"],
        "own_grades": labels["own_grade"],
        "measures": {name: MEASURES[name] for name in labels["measure"]},
        "scale": lots.current.scales.get(camera),
        "can_undo_scale": can_undo_scale(context.state, context.station.source.origin, camera),
        "grams_a_cm3": lots.current.density,
    }
