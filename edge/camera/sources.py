"""Tells from --source what kind of thing to open."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from edge.camera import cameras
from edge.camera.genicam import INTERFACES, genicam_source
from edge.camera.recordings import open_folder, open_video
from edge.camera.source import Source
from edge.errors import InputError
from edge.media.pictures import balanced
from edge.media.video import truth_file
from edge.settings.cameras import CameraConfig
from edge.settings.secrets import safe_source
from edge.types import Frame, Origin

SOURCE_KINDS = (
    "a camera's index or device path, csi:N, gige:NAME, usb3:NAME, an RTSP URL, a GStreamer "
    "pipeline, a video file, a folder of frames, or sim"
)


def open_source(spec: str, camera: CameraConfig, *, wait: bool = False) -> Source:
    """With `wait`, a camera need not be there yet."""
    # Unlike Path's, these do not raise on a pipeline that is too long to be a name.
    is_file, is_folder = os.path.isfile(spec), os.path.isdir(spec)
    if re.fullmatch(r"[0-9]{1,4}", spec) or (spec.startswith("/dev/") and not is_file | is_folder):
        source = cameras.usb_camera(spec, camera).source(wait=wait)
    elif csi := re.fullmatch(r"csi:([0-9]+)", spec):
        source = cameras.csi_camera(int(csi[1]), camera).source(wait=wait)
    elif industrial := re.fullmatch(f"({'|'.join(INTERFACES)}):(.*)", spec):
        source = genicam_source(industrial[1], industrial[2], camera, wait=wait)
    elif re.match(r"(?i)(rtsps?|https?)://", spec):
        source = cameras.network_camera(spec, camera).source(wait=wait)
    elif is_file or is_folder:
        source = (open_video if is_file else open_folder)(Path(spec), camera)
    elif "!" in spec:
        source = cameras.pipeline_camera(spec, camera).source(wait=wait)
    else:
        raise InputError(f"There is no file or folder '{safe_source(spec)}'. Give {SOURCE_KINDS}.")
    return adjusted(source, camera)


def origin_of(spec: str) -> Origin:
    """What kind of source this is, without opening it."""
    if spec == "sim":
        return "simulator"
    if not (os.path.isfile(spec) or os.path.isdir(spec)):
        return "camera"
    return "simulator" if truth_file(Path(spec)).exists() else "recording"


def adjusted(source: Source, camera: CameraConfig) -> Source:
    """Its pictures cropped, and with their colours balanced."""
    left, top, right, bottom = camera.crop

    def adjust(frames: Iterator[Frame]) -> Iterator[Frame]:
        for frame in frames:
            width, height = frame.size_wh
            rows = slice(int(top * height), max(1, round(bottom * height)))
            columns = slice(int(left * width), max(1, round(right * width)))
            picture = balanced(frame.image_bgr[rows, columns], camera.colour_gains)
            yield replace(frame, image_bgr=picture, uncropped_bgr=frame.image_bgr)

    reopen = source.reopen
    return replace(
        source, frames=adjust(source.frames), reopen=reopen and (lambda: adjust(reopen()))
    )


class Playback:
    """Plays recordings together at the pace of their clock. It still waits for a slower reader."""

    def __init__(self) -> None:
        self._started_s: float | None = None

    @property
    def time_s(self) -> float:
        return 0 if self._started_s is None else time.monotonic() - self._started_s

    def playing(self, source: Source) -> Source:
        return replace(source, frames=self._frames(source.frames), paced=True)

    def _frames(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        for frame in frames:
            self._started_s = self._started_s or time.monotonic()
            time.sleep(max(0, frame.time_s - self.time_s))
            # Small delays are made up for. After a long one, the belt goes on from there.
            self._started_s = max(self._started_s, time.monotonic() - frame.time_s - 0.25)
            yield replace(frame, captured_s=self._started_s + frame.time_s)
