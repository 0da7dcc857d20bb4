"""edge-grade check: tries each thing that grading needs."""

from __future__ import annotations

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from edge.camera.capture import Capture
from edge.config import Config
from edge.errors import EdgeError, GpuError, InputError, StoreError
from edge.pipeline import open_grader
from edge.runtime.backends import backend_name
from edge.runtime.bundle import Bundle
from edge.runtime.tensorrt_runner import first_gpu
from edge.service import source_of
from edge.store.records import DATABASE_FILE, Records, state_folder

MIN_FREE_BYTES = 200_000_000


@dataclass(frozen=True)
class Finding:
    subject: str
    sound: bool
    detail: str


def run_checks(config: Config) -> Iterator[Finding]:
    yield Finding("config", True, "every setting is valid")
    checks: dict[str, Callable[[Config], str]] = {
        "bundle": _bundle,
        "camera": _camera,
        "gpu": _gpu,
        "disk": _disk,
    }
    for subject, check in checks.items():
        try:
            yield Finding(subject, True, check(config))
        except (EdgeError, OSError) as error:
            yield Finding(subject, False, str(error))


def _bundle(config: Config) -> str:
    with open_grader(config) as grader:
        blank = np.zeros((config.camera.height, config.camera.width, 3), np.uint8)
        grader.detector.in_frame(blank)
        grader.grade_whole(blank)
    manifest = grader.bundle.manifest
    return (
        f"{config.bundle or 'the starter'} runs with {backend_name(grader.bundle)}: "
        f"{len(manifest.varieties)} varieties; grades {', '.join(manifest.grades)}"
    )


def _camera(config: Config) -> str:
    source = source_of(config)
    with Capture(source, config.camera.timeout_s, threading.Event()) as capture:
        frame = next(iter(capture), None)
    if frame is None:
        raise InputError(f"{source.name} gives no picture. Check the source.")
    height, width = frame.image_bgr.shape[:2]
    return f"{source.name} gives {width}x{height} at {source.fps:g} frames/s"


def _gpu(config: Config) -> str:
    needed = Bundle.open(config.bundle).manifest.engines is not None
    try:
        name = first_gpu()[1].name()
    except GpuError:
        if needed:
            raise
        return "none that pycuda can use; this bundle needs none"
    return str(name) if needed else f"{name} stands idle; edge-export builds engines for it"


def _disk(config: Config) -> str:
    folder = state_folder(config.state).absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise StoreError(f"{nearest} is not a folder that this user can write to. Set 'state'.")
    if (folder / DATABASE_FILE).exists():
        with closing(Records(folder)) as records:
            records.lots()
    free = shutil.disk_usage(nearest).free
    if free < MIN_FREE_BYTES:
        raise StoreError(f"Only {free / 1e6:.0f} MB is free for {folder}. Make room.")
    return f"{free / 1e9:.1f} GB free for {folder}"
