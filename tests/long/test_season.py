"""300,000 fruit through the whole service: camera thread, tracker, records, Modbus and console.

Models would take hours, so they are stood in for: fruit is a disc, found by its outline.
"""

import threading
import time
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

import cv2
import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from edge.camera.source import Source
from edge.grading import grader
from edge.service import startup
from edge.settings.config import Config
from edge.types import Detections, Frame
from tests.conftest import free_port
from tests.plc import polling_plc

pytestmark = pytest.mark.long

FRUIT, PARTS = 300_000, 10
WIDTH, LANES, RADIUS, STEP, LOOP = 320, 6, 11, 11, 8000
ACROSS = 2 * RADIUS + 10


def belt_of_discs():
    """A loop of belt, and the count of fruit on it."""
    rng, belt, fruit = np.random.default_rng(0), np.full((LANES * ACROSS, LOOP, 3), 40, np.uint8), 0
    for lane in range(LANES):
        places = np.cumsum(rng.integers(2 * RADIUS + 6, 4 * RADIUS, LOOP))
        for x in places[places < LOOP - RADIUS].tolist():
            colour = (20, int(rng.integers(100, 220)), 230)
            cv2.circle(belt, (x, lane * ACROSS + ACROSS // 2), RADIUS, colour, cv2.FILLED)
            fruit += 1
    return np.hstack([belt, belt[:, :WIDTH]]), fruit


def discs_in(picture, *_):
    outlines, _ = cv2.findContours((picture[..., 2] > 128).view("u1"), 0, cv2.CHAIN_APPROX_SIMPLE)
    boxes = np.reshape(
        [(x, y, x + w, y + h) for x, y, w, h in map(cv2.boundingRect, outlines)], (-1, 4)
    )
    return Detections(boxes.astype(float), np.full(len(boxes), 0.9))[boxes[:, 2] - boxes[:, 0] > 8]


def by_colour(pictures):
    """Mostly good, with some bad and some unsure, so that pictures are kept and pruned."""
    green, rows = pictures[:, 80, 80, 1:2].astype(np.float32), len(pictures)
    return {
        "grade": {
            "logits": (green - 115) * np.float32([[0.2, 0, -0.2]]),
            "heat": np.zeros((rows, 100), "f4"),
        },
        "variety": {
            "logits": np.eye(31, dtype="f4")[[16] * rows] * 9,
            "fruit_logit": np.full(rows, 9),
        },
    }


@contextmanager
def stand_in_models(bundle, _):
    def runner(kind):
        return SimpleNamespace(run=lambda pictures: by_colour(pictures)[kind])

    yield {
        m.name: runner("grade" if m.name == "grade" else "variety") for m in bundle.manifest.models
    }


def test_memory_handles_and_time_a_frame_stay_level(monkeypatch):
    (belt, on_a_loop), console, modbus, samples = belt_of_discs(), free_port(), free_port(), []
    loops = -(-FRUIT // on_a_loop)
    frames, announced = (loops * LOOP + 2 * WIDTH) // STEP, count()

    def film():
        for index in range(frames):
            travel = index * STEP - WIDTH
            picture = belt[:, travel % LOOP :][:, :WIDTH].copy()
            picture[:, : max(0, -travel)] = picture[:, max(0, loops * LOOP - travel) :] = 40
            if index % 100 == 99:
                for path in ("/api/status", "/api/picture"):
                    http.get(path).raise_for_status()
                taken.clear()
            if index % (frames // PARTS) == frames // PARTS - 1:
                families = text_string_to_metric_families(http.get("/metrics").text)
                now = {one.name: one.value for family in families for one in family.samples}
                kept = (now[f"process_{name}"] for name in ("resident_memory_bytes", "open_fds"))
                samples.append((*kept, threading.active_count(), time.process_time()))
            yield Frame(picture, index / 30, index)

    def grade():
        monkeypatch.setattr(grader, "open_runners", stand_in_models)
        monkeypatch.setattr(grader.References, "from_file", lambda _: None)
        monkeypatch.setattr(grader, "prove", lambda *_: None)
        monkeypatch.setattr(grader, "FruitDetector", lambda *_: SimpleNamespace(in_frame=discs_in))
        source = Source("discs", film(), 30, simulated=True)
        monkeypatch.setattr(startup, "sources_of", lambda *_, **__: [source])
        sorter = {"rehearse": True, "modbus_port": modbus}
        config = Config(console={"port": console}, sorter=sorter, belt={"lanes": LANES, "views": 2})
        return startup.serve(
            config, lambda _: next(announced), threading.Event(), startup.RunOptions()
        )

    with (
        httpx.Client(base_url=f"http://127.0.0.1:{console}", trust_env=False) as http,
        polling_plc(modbus) as taken,
    ):
        station = grade()
    memory, handles, threads, cpu_s = np.array(samples).T
    ms_a_frame = np.diff(cpu_s) / (frames // PARTS) * 1000
    print(f"\n{station.tally.by_outlet} in {frames} frames; lost {station.health.losses}")
    print(f"MB {(memory / 2**20).round()}\nhandles {handles}\nthreads {threads}")
    print(f"CPU ms a frame {ms_a_frame.round(2)}")
    assert next(announced) == loops * on_a_loop
    assert station.health.losses["records"] == station.health.losses["modbus_results"] == 0
    assert memory[-1] - memory[1] < 10 * 2**20
    assert max(np.ptp(handles), np.ptp(threads)) <= 4
    assert np.median(ms_a_frame[-3:]) < 1.5 * np.median(ms_a_frame[:3])
