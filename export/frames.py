"""Takes samples from the user's own frames, for INT8's ranges and for the parity gate."""

from __future__ import annotations

import math
from itertools import islice

import numpy as np

from edge.camera.sources import open_source
from edge.errors import InputError
from edge.inspection.detection import FruitDetector, detector_canvas
from edge.inspection.views import cut_view
from edge.parity.samples import CROP_SIDE_PX, GATE_CROPS, GATE_FRAMES, Samples
from edge.runtime.backends import cpu_runner
from edge.runtime.bundle import Bundle
from edge.settings.config import Config
from edge.system.terminal import progress
from edge.types import Picture

MAX_FRAMES_READ = 3000
MIN_CROPS = 30
CLEAR_SCORE = 0.5


def samples_from(source: str, bundle: Bundle, config: Config) -> Samples:
    """Frames that show fruit, and its crops, chosen at random from all that is read."""
    model, rng = bundle.manifest.detector, np.random.default_rng(0)
    detector = FruitDetector(cpu_runner(model, bundle.read(model.onnx)), config.detector)
    # A third go to calibration, and the rest to the gate.
    frames, crops = _Reservoir(rng, GATE_FRAMES * 3), _Reservoir(rng, math.ceil(GATE_CROPS * 1.5))
    read = islice(open_source(source, config.camera).frames, MAX_FRAMES_READ)
    for frame in progress(read, "Reading frames"):
        found = detector.in_frame(frame.image_bgr)
        boxes = found[found.scores >= CLEAR_SCORE].boxes_xyxy
        if len(boxes):
            frames.offer(detector_canvas(frame.image_bgr, config.detector.side_px)[0])
        for box in boxes:
            crops.offer(cut_view(frame.image_bgr, box, 1, CROP_SIDE_PX).crop_bgr)
    if len(crops.kept) < MIN_CROPS:
        raise InputError(
            f"--frames shows fruit only {len(crops.kept)} times, and {MIN_CROPS} are needed. Give "
            "a video or a folder of frames of the loaded belt."
        )
    return Samples(tuple(frames.kept), tuple(crops.kept))


class _Reservoir:
    def __init__(self, rng: np.random.Generator, size: int) -> None:
        self._rng, self._size, self._offered = rng, size, 0
        self.kept: list[Picture] = []

    def offer(self, picture: Picture) -> None:
        self._offered += 1
        if len(self.kept) < self._size:
            self.kept.append(picture)
        elif (place := self._rng.integers(self._offered)) < self._size:
            self.kept[place] = picture
