"""Tells from --source what kind of thing to open."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from edge.camera import cameras
from edge.camera.recordings import open_folder, open_video
from edge.camera.source import Source
from edge.errors import InputError
from edge.media.video import truth_file
from edge.settings.config import CameraConfig
from edge.settings.secrets import safe_source
from edge.types import Frame, Origin

SOURCE_KINDS = (
    "a camera's index or device path, csi:N, an RTSP URL, a GStreamer pipeline, a video file, "
    "a folder of frames, or sim"
)


def open_source(spec: str, camera: CameraConfig, *, wait: bool = False) -> Source:
    """With `wait`, a camera need not be there yet."""
    # Unlike Path's, these do not raise on a pipeline that is too long to be a name.
    is_file, is_folder = os.path.isfile(spec), os.path.isdir(spec)
    if re.fullmatch(r"[0-9]{1,4}", spec) or (spec.startswith("/dev/") and not is_file | is_folder):
        source = cameras.usb_camera(spec, camera).source(wait=wait)
    elif csi := re.fullmatch(r"csi:([0-9]+)", spec):
        source = cameras.csi_camera(int(csi[1]), camera).source(wait=wait)
    elif re.match(r"(?i)(rtsps?|https?)://", spec):
        source = cameras.network_camera(spec, camera).source(wait=wait)
    elif is_file or is_folder:
        source = (open_video if is_file else open_folder)(Path(spec), camera)
    elif "!" in spec:
        source = cameras.pipeline_camera(spec, camera).source(wait=wait)
    else:
        raise InputError(f"There is no file or folder '{safe_source(spec)}'. Give {SOURCE_KINDS}.")
    return cropped(source, camera)


def origin_of(spec: str | None) -> Origin:
    """What kind of source this is, without opening it."""
    if spec is None or spec == "sim":
        return "simulator"
    if not (os.path.isfile(spec) or os.path.isdir(spec)):
        return "camera"
    return "simulator" if truth_file(Path(spec)).exists() else "recording"


def cropped(source: Source, camera: CameraConfig) -> Source:
    left, top, right, bottom = camera.crop

    def crop(frames: Iterator[Frame]) -> Iterator[Frame]:
        for frame in frames:
            height, width = frame.image_bgr.shape[:2]
            rows = slice(int(top * height), max(1, round(bottom * height)))
            columns = slice(int(left * width), max(1, round(right * width)))
            yield replace(frame, image_bgr=frame.image_bgr[rows, columns])

    reopen = source.reopen
    return replace(source, frames=crop(source.frames), reopen=reopen and (lambda: crop(reopen())))


def in_real_time(source: Source) -> Source:
    """A recording at the pace of its own clock. It still waits for a reader that is slower."""

    def frames() -> Iterator[Frame]:
        started_s = time.monotonic()
        for frame in source.frames:
            time.sleep(max(0, started_s + frame.time_s - time.monotonic()))
            # Small delays are made up for. After a long one, the belt goes on from there.
            started_s = max(started_s, time.monotonic() - frame.time_s - 0.25)
            yield replace(frame, captured_s=started_s + frame.time_s)

    return replace(source, frames=frames(), paced=True)
