"""edge-grade check: tries each thing that grading needs.

What needs OpenCV is imported late, so that a broken OpenCV is one of the findings.
"""

from __future__ import annotations

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edge.commands import machine
from edge.errors import CameraError, ConfigError, EdgeError, GpuError, InputError, StoreError
from edge.language import writer
from edge.language.arbiter import endpoint
from edge.language.question import load_descriptions
from edge.recipes import load_recipe
from edge.settings.config import Config
from edge.store.records import DATABASE_FILE, MIN_FREE_BYTES, Records, state_folder
from edge.store.scale import load_scale
from edge.system.jetson import BUILD_ENGINES, ROOT, Jetson, is_jetson
from edge.types import Frame

if TYPE_CHECKING:
    from edge.camera.source import Source

# A camera's first pictures may be black.
WARM_UP_FRAMES = 10


@dataclass(frozen=True)
class Finding:
    subject: str
    sound: bool
    detail: str


def run_checks(config: Config, root: Path = ROOT) -> Iterator[Finding]:
    yield Finding("config", True, "every setting is valid")
    on_jetson = is_jetson(root)
    checks: dict[str, Callable[[], str]] = {}
    if on_jetson:
        board = Jetson.read(root)
        checks = {
            "jetpack": lambda: machine.jetpack(board),
            "trt": machine.tensorrt,
            "power": lambda: machine.power(board),
            "groups": machine.groups,
        }
    checks |= {
        "opencv": lambda: machine.opencv(on_jetson=on_jetson),
        # Before the models take their share.
        "memory": lambda: machine.memory(root, on_jetson=on_jetson),
        "bundle": lambda: _bundle(config),
        "recipe": lambda: _recipe(config),
        "arbiter": lambda: _arbiter(config),
        "outputs": lambda: _outputs(config),
        "writer": lambda: _writer(config, root),
        "camera": lambda: _cameras(config),
        "gpu": lambda: _gpu(config, on_jetson=on_jetson),
        "disk": lambda: _disk(config),
    }
    for subject, check in checks.items():
        try:
            yield Finding(subject, True, check())
        except (EdgeError, OSError) as error:
            yield Finding(subject, False, str(error))
        except ImportError as error:
            yield Finding(subject, False, f"Not tried: {error}. Put the installation right first.")


def _bundle(config: Config) -> str:
    from edge.grading.grader import open_grader
    from edge.grading.teaching import open_teacher
    from edge.standard.choice import bundle_name

    with open_grader(config) as grader, open_teacher(grader, config):
        blank = np.zeros((config.camera.height, config.camera.width, 3), np.uint8)
        grader.detector.in_frame(blank)
        grader.grade_whole(blank)
    manifest = grader.manifest
    return (
        f"{bundle_name(config)} runs with {grader.backend}: "
        f"{len(manifest.varieties)} varieties; grades {', '.join(manifest.grades)}"
    )


def _recipe(config: Config) -> str:
    from edge.camera.sources import origin_of
    from edge.lots.active import known_labels, refuse_unusable
    from edge.standard.choice import bundle_name, named_manifest

    state = state_folder(config.state)
    recipe, scale = (
        load_recipe(config.recipe, state),
        load_scale(state, origin_of(config.sources[0])),
    )
    labels = known_labels(named_manifest(bundle_name(config)), state)
    refuse_unusable(recipe, config.variety, labels, scale, config)
    return f"{recipe.name}; size " + (
        f"was calibrated at {scale.calibrated_utc}" if scale else "is not calibrated"
    )


def _arbiter(config: Config) -> str:
    """Makes no call: that would send a picture, and cost money."""
    load_descriptions(config.arbiter.descriptions)
    if base_url := endpoint(config.arbiter):
        return f"unsure fruit will be shown to {config.arbiter.model} at {base_url}"
    return "none: no picture leaves the device"


def _outputs(config: Config) -> str:
    """Moves no pin and calls no broker."""
    from edge.console.server import console_token

    console, sorter, mqtt = config.console, config.sorter, config.mqtt
    if console.enabled:
        console_token(console)
    if (sorter.pins or sorter.input_pins) and not find_spec("Jetson"):
        raise ConfigError("The sorter's pins need Jetson.GPIO. Run pip install '.[jetson]'.")
    used = {
        f"the console at {console.host}:{console.port}": console.enabled,
        f"Modbus at {sorter.modbus_host}:{sorter.modbus_port}": sorter.modbus_port,
        f"the pins {sorter.pins}": sorter.pins,
        f"MQTT to {mqtt.host}:{mqtt.port}": mqtt.host,
    }
    return "; ".join(name for name, on in used.items() if on) or "none"


def _writer(config: Config, root: Path) -> str:
    if not (model := writer.model_file(config.writer, state_folder(config.state))):
        return "no language model, so a template words the reports. edge-grade fetch-model gets one"
    from edge.grading.grader import open_grader

    if not find_spec("llama_cpp"):
        raise ConfigError(f"{model.name} needs llama-cpp-python. Run {writer.INSTALL}.")
    with open_grader(config):
        available = machine.available_memory_bytes(root)
    if available is None:
        return f"{model.name}; this system does not say whether it fits in memory"
    needed = model.stat().st_size + writer.BYTES_BESIDE_WEIGHTS
    room = f"{needed / 1e9:.1f} GB, and {available / 1e9:.1f} GB is free beside the grader's models"
    if needed > available:
        raise ConfigError(f"{model.name} does not fit: it needs {room}. Stop the desktop.")
    return f"{model.name} fits: it needs {room}"


def _cameras(given: Config) -> str:
    from edge.camera.capture import Capture
    from edge.service.opening import setup_of, sources_of

    config, found = setup_of(given).config(), []
    try:
        for source in sources_of(config):
            with Capture(source, config.camera.timeout_s, threading.Event()) as capture:
                found.append((source, next(reversed(list(islice(capture, WARM_UP_FRAMES))), None)))
    except CameraError as error:
        raise CameraError(f"{error} If the service runs, it may hold the camera.") from None
    return "; ".join(_camera(config, source, frame) for source, frame in found)


def _camera(config: Config, source: Source, frame: Frame | None) -> str:
    from edge.camera.feed import PictureWatch

    if frame is None:
        raise InputError(f"{source.name} gives no picture. Check the source.")
    if fault := PictureWatch(config.camera.frozen_s).fault_in(frame):
        raise CameraError(str(fault))
    if not np.ptp(frame.image_bgr, axis=2).any():
        raise CameraError(f"{source.name} shows no colour. Use a colour camera, out of night mode.")
    height, width = frame.image_bgr.shape[:2]
    return f"{source.name} gives {width}x{height} at {source.fps:g} frames/s"


def _gpu(config: Config, *, on_jetson: bool) -> str:
    from edge.runtime.tensorrt_runner import first_gpu
    from edge.standard.choice import named_manifest

    needed = named_manifest(config.bundle).engines is not None
    try:
        name = first_gpu()[1].name()
    except GpuError:
        if needed or on_jetson:
            raise
        return "none that pycuda can use; this bundle needs none"
    if on_jetson and not needed:
        raise GpuError(f"{name} stands idle, since this bundle runs on the CPU. {BUILD_ENGINES}")
    return str(name) if needed else f"{name} stands idle; edge-export builds engines for it"


def _disk(config: Config) -> str:
    folder = state_folder(config.state).absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise StoreError(f"{nearest} is not a folder that this user can write to. Set 'state'.")
    if (folder / DATABASE_FILE).exists():
        with closing(Records(folder)) as records:
            records.verify()
    free = shutil.disk_usage(nearest).free
    if free < MIN_FREE_BYTES:
        raise StoreError(f"Only {free / 1e6:.0f} MB is free for {folder}. Make room.")
    return f"{free / 1e9:.1f} GB free for {folder}"
