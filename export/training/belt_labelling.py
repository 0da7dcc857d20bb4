"""Finds fruit as whatever the empty belt never showed, and follows each one through a video."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from edge.belt.track import Track
from edge.belt.tracking import BeltTracker
from edge.camera.sources import open_source
from edge.errors import InputError
from edge.grading.grader import Grader
from edge.inspection.views import cut_view, whole_view
from edge.media.boxes import areas
from edge.media.pictures import pictures_in, read_bgr
from edge.settings.config import Config
from edge.simulator.sprites import shrunk
from edge.system.terminal import progress
from edge.types import Detections, Floats, Frame, Picture
from export.training.items import MAX_PHOTO_SIDE_PX

WORK_SIDE_PX = 480
CROP_SIDE_PX = 224
MAX_EMPTY_FRAMES = 300
# The lamps and the exposure will not be quite as they were over the empty belt.
GAINS = (0.8, 1.0, 1.25, 0.9, 1.12)
LEAST_DIAMETER_SHARE = 1 / 40
# Two fruit that touch make one blob with a waist.
MIN_SOLIDITY = 0.88
VIEWS_A_FRUIT = 6
FRAMES_BETWEEN_SCENES = 12


def frames_of(path: Path, config: Config) -> Iterator[Frame]:
    if not path.exists():
        raise InputError(f"There is no video or folder {path}. Check the path.")
    return open_source(str(path.resolve()), config.camera).frames


class EmptyBelt:
    def __init__(self, path: Path, config: Config) -> None:
        self._model = cv2.createBackgroundSubtractorMOG2(varThreshold=25)
        self._model.setBackgroundRatio(0.99)
        self.shape: tuple[int, ...] = ()
        self.pictures: list[Picture] = []
        for count, frame in enumerate(islice(frames_of(path, config), MAX_EMPTY_FRAMES), start=1):
            self.shape, gain = frame.image_bgr.shape, GAINS[count % len(GAINS)]
            small = cv2.convertScaleAbs(_small(frame.image_bgr), alpha=gain)
            self._model.apply(small, learningRate=1 / count)
            if count % FRAMES_BETWEEN_SCENES == 1:
                self.pictures.append(shrunk(frame.image_bgr, MAX_PHOTO_SIDE_PX))

    def fruit_in(self, image_bgr: Picture) -> tuple[Floats, bool]:
        """The boxes of single fruit, and whether there was nothing else."""
        small = _small(image_bgr)
        # Shadows come back grey, and are left out.
        strange = (self._model.apply(small, learningRate=0) == 255).astype(np.uint8)
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
        strange = cv2.morphologyEx(
            cv2.morphologyEx(strange, cv2.MORPH_OPEN, disc), cv2.MORPH_CLOSE, disc
        )
        blobs, _ = cv2.findContours(strange, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        least_area = (max(small.shape) * LEAST_DIAMETER_SHARE) ** 2
        blobs = [blob for blob in blobs if cv2.contourArea(blob) >= least_area]
        corners = np.reshape([cv2.boundingRect(b) for b in blobs if _is_single(b)], (-1, 4)).astype(
            float
        )
        corners[:, 2:] += corners[:, :2]
        return corners * image_bgr.shape[1] / small.shape[1], len(corners) == len(blobs)


def _small(image_bgr: Picture) -> Picture:
    return cv2.blur(shrunk(image_bgr, WORK_SIDE_PX), (3, 3))


def _is_single(blob: Floats) -> bool:
    """A dark defect at the rim looks like shadow and takes a bite out, but only one."""
    hull = cv2.convexHull(blob)
    solid = cv2.contourArea(blob) >= MIN_SOLIDITY * cv2.contourArea(hull)
    width, height = cv2.minAreaRect(hull)[1]
    return max(width, height) <= (1.75 if solid else 1.4) * min(width, height)


@dataclass
class Labelled:
    # Each fruit's views, in the order in which the fruit came.
    fruit: list[list[Picture]] = field(default_factory=list)
    # Frames in which every fruit has a box, with corners as shares of the picture.
    scenes: list[tuple[Picture, Floats]] = field(default_factory=list)


def label_video(path: Path, belt: EmptyBelt, config: Config) -> Labelled:
    tracker, labelled = BeltTracker(config.belt), Labelled()
    views: dict[Track, list[Picture]] = {}
    last_seen_at: dict[Track, Floats] = {}
    stated = int(cv2.VideoCapture(str(path.resolve())).get(cv2.CAP_PROP_FRAME_COUNT))
    for frame in progress(
        frames_of(path, config), f"Labelling {path.name}", max(0, stated) or None
    ):
        image_bgr, size_wh = frame.image_bgr, np.array(frame.image_bgr.shape[1::-1])
        if image_bgr.shape != belt.shape:
            raise InputError(
                f"{path} is {size_wh[0]}x{size_wh[1]}, but the empty belt is {belt.shape[1]}x"
                f"{belt.shape[0]}. Film both with the same camera, without moving it."
            )
        boxes, complete = belt.fruit_in(image_bgr)
        tracker.update(frame, Detections(boxes, np.ones(len(boxes))))
        if complete and len(boxes) and frame.index % FRAMES_BETWEEN_SCENES == 0:
            labelled.scenes.append(
                (shrunk(image_bgr, MAX_PHOTO_SIDE_PX), boxes / np.tile(size_wh, 2))
            )
        for track in tracker.tracks:
            moved = np.abs(track.centre_xy - last_seen_at.get(track, np.inf)) / size_wh
            if track.seen_now and track.whole and moved.max() >= 0.9 / VIEWS_A_FRUIT:
                last_seen_at[track] = track.centre_xy
                crop = cut_view(image_bgr, track.box_xyxy, 1, CROP_SIDE_PX).crop_bgr
                views.setdefault(track, []).append(crop)
    labelled.fruit = [
        seen[:VIEWS_A_FRUIT] for track, seen in views.items() if track.confirmed and not track.fixed
    ]
    return labelled


def label_photos(folder: Path, belt: EmptyBelt, grader: Grader) -> Labelled:
    """A photo stands for one fruit, and so does a subfolder of photos."""
    views: dict[str, list[Picture]] = {}
    for path in progress(list(pictures_in(folder)), f"Labelling {folder.name}"):
        image_bgr = read_bgr(path)
        boxes = belt.fruit_in(image_bgr)[0] if image_bgr.shape == belt.shape else np.zeros((0, 4))
        if not len(boxes) or areas(boxes).max() > 0.8 * image_bgr[..., 0].size:
            boxes = np.reshape([d.view.box_xyxy for d in grader.grade_photo(image_bgr)], (-1, 4))
        crops = [cut_view(image_bgr, box, 1, CROP_SIDE_PX).crop_bgr for box in boxes]
        seen = views.setdefault(path.relative_to(folder).parts[0], [])
        seen += crops or [whole_view(image_bgr, CROP_SIDE_PX).crop_bgr]
    return Labelled(list(views.values()))
