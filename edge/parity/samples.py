"""Pictures of fruit to compare models on: the user's own, or the simulator's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from edge.files import packed, unpacked
from edge.inspection.detection import detector_canvas
from edge.inspection.views import cut_view
from edge.media.pictures import resized
from edge.settings.cameras import CameraConfig
from edge.settings.config import DetectorConfig, SimulatorConfig
from edge.simulator.belt import SimulatedBelt
from edge.types import Picture

CROP_SIDE_PX = 224
# The fewest on which 99.5% can be told from 100%.
GATE_CROPS, GATE_FRAMES = 200, 16
CROPS_A_BATCH = 8


@dataclass(frozen=True)
class Samples:
    frames: tuple[Picture, ...]  # as the detector takes them
    crops: tuple[Picture, ...]

    def batches(self, side_px: int | None) -> Iterator[Picture]:
        """Inputs for a classifier of this size or, without one, for the detector."""
        if side_px is None:
            yield from (frame[None] for frame in self.frames)
            return
        # Fewer at a time of a large size, whose activations would fill a Jetson's memory.
        step = CROPS_A_BATCH if side_px <= CROP_SIDE_PX else 1
        for start in range(0, len(self.crops), step):
            yield np.stack([resized(c, side_px, side_px) for c in self.crops[start : start + step]])

    @property
    def for_calibration(self) -> Samples:
        return Samples(self.frames[::3], self.crops[::3])

    @property
    def for_the_gate(self) -> Samples:
        """The samples that calibration does not see, made up to enough with simulated ones."""
        frames = [frame for index, frame in enumerate(self.frames) if index % 3]
        crops = [crop for index, crop in enumerate(self.crops) if index % 3]
        spare = simulated_samples()
        return Samples(
            (*frames, *spare.frames[len(frames) :]), (*crops, *spare.crops[len(crops) :])
        )

    def as_file(self) -> bytes:
        kinds = {"frame": self.frames, "crop": self.crops}
        return packed(
            {
                f"{kind}{index}": cv2.imencode(".jpg", picture)[1]
                for kind, pictures in kinds.items()
                for index, picture in enumerate(pictures)
            }
        )

    @classmethod
    def from_file(cls, content: bytes) -> Samples:
        kinds = defaultdict(list)
        for name, jpeg in unpacked(content).items():
            kinds[name.rstrip("0123456789")].append(
                np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
            )
        return cls(tuple(kinds["frame"]), tuple(kinds["crop"]))


@cache
def simulated_samples() -> Samples:
    crowded = SimulatorConfig(
        fruit=GATE_CROPS + 30, step_diameters=1.5, spacing_diameters=1.3, stops=False
    )
    belt, passing = SimulatedBelt(crowded, CameraConfig()), defaultdict(list)
    for fruit in belt.truth()["fruits"]:
        passing[fruit["frame"]].append(fruit)
    frames, crops = [], []
    for frame in belt.frames():
        frames.append(detector_canvas(frame.image_bgr, DetectorConfig().side_px)[0])
        for fruit in passing[frame.index]:
            box = np.tile(fruit["centre"], 2) + fruit["length_px"] / 2 * np.array([-1, -1, 1, 1])
            crops.append(cut_view(frame.image_bgr, box, 1, CROP_SIDE_PX).crop_bgr)
    return Samples(tuple(frames[::4][:GATE_FRAMES]), tuple(crops[:GATE_CROPS]))
