"""Writes video files."""

from __future__ import annotations

from pathlib import Path

import cv2

from edge.errors import InputError
from edge.types import Picture

SUFFIXES = (".mp4", ".avi", ".mov", ".mkv")


def truth_file(video: Path) -> Path:
    """A simulated video's ground truth. It also marks the video as simulated."""
    return video.with_suffix(".truth.json")


class VideoFile:
    """Takes its size from the first picture."""

    def __init__(self, path: Path, fps: float) -> None:
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(
                f"Cannot write a video to {path}. End its name in {', '.join(SUFFIXES)}."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._fps = path, fps
        self._writer = cv2.VideoWriter()

    def write(self, image_bgr: Picture) -> None:
        if not self._writer.isOpened():
            codec, size = cv2.VideoWriter.fourcc(*"mp4v"), (image_bgr.shape[1], image_bgr.shape[0])
            if not self._writer.open(str(self._path.resolve()), codec, self._fps, size):
                raise InputError(f"Cannot write {self._path}. Check that its folder is writable.")
        self._writer.write(image_bgr)

    def close(self) -> None:
        self._writer.release()
