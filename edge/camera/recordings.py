"""Video files and folders of frames."""

from __future__ import annotations

import itertools
import logging
import re
from collections.abc import Iterator
from pathlib import Path

import cv2

from edge.camera.source import Source, stamped_frames, stated_fps
from edge.errors import InputError
from edge.media.pictures import pictures_in, read_bgr, refuse_oversized
from edge.media.video import truth_file
from edge.settings.cameras import CameraConfig
from edge.types import Frame

log = logging.getLogger(__name__)


def open_video(path: Path, camera: CameraConfig) -> Source:
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    width, height = map(capture.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
    refuse_oversized(path, int(width), int(height))
    fps, stated_frames = stated_fps(capture, camera), capture.get(cv2.CAP_PROP_FRAME_COUNT)
    read = stamped_frames(capture, fps)
    if (first := next(read, None)) is None:
        raise InputError(
            f"{path} is not a video that can be read. Check that it plays and is whole."
        )

    def frames() -> Iterator[Frame]:
        for frame in itertools.chain([first], read):
            yield frame
        # Some containers only estimate their length, from a sound track that may run longer.
        if frame.time_s + 1 < 0.95 * stated_frames / fps:
            log.warning(
                "%s stops after %.1f of its %.1f seconds: it may be cut short. "
                "The fruit up to there is graded.",
                path,
                frame.time_s,
                stated_frames / fps,
            )

    return Source(str(path), frames(), fps, simulated=truth_file(path).exists())


def open_folder(folder: Path, camera: CameraConfig) -> Source:
    def counting_order(path: Path) -> list[str | int]:
        parts = re.split(r"([0-9]+)", str(path))
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    paths = sorted(pictures_in(folder), key=counting_order)
    if not paths:
        raise InputError(f"There are no pictures in {folder}. Give a folder of a video's frames.")
    faults: list[str] = []

    def frames() -> Iterator[Frame]:
        for index, path in enumerate(paths):
            try:
                yield Frame(read_bgr(path), index / camera.fps, index)
            except InputError as error:
                log.error("%s", error)
                faults.append(str(error))

    return Source(str(folder), frames(), camera.fps, faults=faults)
