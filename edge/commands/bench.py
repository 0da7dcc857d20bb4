"""edge-grade bench: what rate this machine holds, stage by stage and as a whole."""

from __future__ import annotations

import resource
import statistics
import tempfile
import threading
import time
import timeit
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from edge.camera.sources import open_source
from edge.errors import InputError
from edge.grading.grader import Grader, open_grader
from edge.inspection.views import cut_view
from edge.media.video import VideoFile
from edge.service.startup import RunOptions, serve
from edge.settings.config import Config, ConsoleConfig, MqttConfig, SimulatorConfig
from edge.settings.sorter import SorterConfig
from edge.simulator.belt import SimulatedBelt
from edge.store.records import Records, Row, fruit_row, state_folder
from edge.system.terminal import progress
from edge.types import Picture

# About ten fruit a second at 30 frames a second.
BELT = SimulatorConfig(fruit=150, spacing_diameters=1.8, stops=False)
REPEATS = 15
# A line needs some room for bursts, viewers and a warm shed.
USABLE_SHARE = 0.7


def bench(config: Config, video: Path | None) -> Row:
    """Runs in a scratch folder, with no sorter, broker, arbiter or console."""
    if video and not video.is_file():
        raise InputError(f"There is no file {video}. Give a video of the loaded belt.")
    with tempfile.TemporaryDirectory() as scratch:
        source = str(video or _filmed(config, Path(scratch, "belt.mp4")))
        alone = {
            "source": source,
            "state": Path(scratch),
            "recipe": "by-grade",
            "console": ConsoleConfig(enabled=False),
            "sorter": SorterConfig(),
            "mqtt": MqttConfig(),
        }
        config = config.model_copy(update=alone)
        return _whole_line(config) | {"stages_ms": _stages(config)}


def _filmed(config: Config, path: Path) -> Path:
    direction = {} if config.belt.direction == "auto" else {"direction": config.belt.direction}
    belt = SimulatedBelt(BELT.model_copy(update=direction), config.camera)
    with closing(VideoFile(path, belt.fps)) as video:
        for frame in progress(belt.frames(), "Filming a simulated belt", len(belt)):
            video.write(frame.image_bgr)
    return path


def _whole_line(config: Config) -> Row:
    began_s = time.monotonic()
    station = serve(config, lambda _: None, threading.Event(), RunOptions(arbiter=False))
    if not station:
        raise KeyboardInterrupt
    tally, ended_s = station.tally, time.monotonic()
    fruit, grading_s = tally.by_outlet.total(), ended_s - tally.first_frame_s
    return {
        "backend": station.grader.backend,
        "ready_s": round(tally.first_frame_s - began_s, 2),
        "frames": tally.frames,
        "searched": tally.searches,
        "fruit": fruit,
        "frames_per_s": round(tally.frames / grading_s, 1),
        "fruit_per_s": round(fruit / grading_s, 1),
        "times_real_time": round(tally.frames / station.source.fps / grading_s, 2),
        "holds_fruit_per_s": round(USABLE_SHARE * fruit / grading_s, 1),
        "memory_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024),
    }


def _stages(config: Config) -> dict[str, float]:
    """The time of each stage alone, in milliseconds."""
    frames = open_source(str(config.source), config.camera).frames
    began_s = time.perf_counter()
    pictures = [frame.image_bgr for frame in islice(frames, REPEATS)]
    decoding_ms = (time.perf_counter() - began_s) / len(pictures) * 1000
    with open_grader(config) as grader, closing(Records(state_folder(config.state))) as records:
        stages = _work_on(pictures[-1], grader, records)
        timed = {name: _median_ms(work) for name, work in stages.items()}
    return {name: round(ms, 2) for name, ms in ({"decode a frame": decoding_ms} | timed).items()}


def _work_on(
    image_bgr: Picture, grader: Grader, records: Records
) -> dict[str, Callable[[], object]]:
    box = np.array([0.45, 0.45, 0.55, 0.55]) * (image_bgr.shape[1::-1] * 2)
    view = cut_view(image_bgr, box, 1, grader.inspector.side_px)
    (evidence,) = grader.examined([grader.first_look([view])])
    row = fruit_row(grader.decide(evidence), 1, 1, 1, 0)
    classifiers = (model.name for model in grader.manifest.models if model.side_px)
    return {
        "search a frame": partial(grader.detector.in_frame, image_bgr),
        **{
            f"{name}, a view": partial(grader.inspector.inspect, [view], [name])
            for name in classifiers
        },
        "decide a fruit": partial(grader.decide, evidence),
        "record a fruit": partial(records.add, "fruit", row),
    }


def _median_ms(work: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=REPEATS)) * 1000
