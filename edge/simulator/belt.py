"""Lays fruit on a belt, drives it, and films it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from edge.errors import InputError
from edge.media.pictures import balanced, pictures_in
from edge.settings.cameras import CameraConfig
from edge.settings.config import SimulatorConfig
from edge.simulator import drawn
from edge.simulator.sprites import place, read_cutout, shrunk
from edge.simulator.surface import draw_belt
from edge.types import Frame, Picture

GRADE_SHARES = {"good": 0.7, "medium": 0.12, "bad": 0.18}
SIZE_SPREAD = 0.1
BALL_MM = 70
EXPOSURE_SHARE = 0.08
EMPTY_BELT_S = 2
CARD_GREY = 150
EMPTY_CUPS = 0.2
# Seconds from the start of an interruption, and the share of full speed at each.
STOP_AND_REVERSAL = (
    (0, 1),
    (0.4, 0),
    (1.2, 0),
    (1.4, -0.6),
    (1.7, -0.6),
    (1.9, 0),
    (2.2, 0),
    (2.7, 1),
)
STOP_EVERY_S = 30


@dataclass(frozen=True)
class SimulatedFruit:
    number: int
    lane: int
    # Its centre in the first frame: along the way of travel, and across it.
    start_px: float
    across_px: float
    length_px: float
    angle_deg: float
    turns_per_px: float
    variety: str
    grade: str
    photo_index: int


class SimulatedBelt:
    """Drawn running to the right; each finished frame is then turned to the wanted direction.

    `number` is that of the camera, from 0. Each looks at another side of the same fruit.
    """

    def __init__(self, config: SimulatorConfig, camera: CameraConfig, number: int = 0) -> None:
        if config.shows == "ball":
            config = config.model_copy(update={"variety": drawn.BALL, "photos": None})
        self._number = number
        self._config, self.fps = config, camera.fps
        self._upright = config.direction in ("down", "up")
        size = (camera.width, camera.height)
        self._length_px, self._breadth_px = size[::-1] if self._upright else size
        self._diameter_px = min(min(size) / 7, self._breadth_px / config.lanes / 1.5)
        self._photos = list(pictures_in(config.photos)) if config.photos else []
        if config.photos and not self._photos:
            raise InputError(f"There are no pictures in {config.photos}. Check --photos.")
        for wanted, drawable in ((config.variety, drawn.SHAPES), (config.grade, GRADE_SHARES)):
            if wanted and wanted not in drawable:
                raise InputError(f"The simulator draws {', '.join(drawable)}, but not '{wanted}'.")
        rng = np.random.default_rng(config.seed)
        belt = draw_belt(rng, (self._breadth_px, self._length_px), config.lanes)
        self._surface = np.hstack([belt, belt])
        self._grain = rng.integers(0, 5, (self._breadth_px + 16, self._length_px, 3), np.uint8)
        self.fruit = self._lay_fruit(rng)
        if config.cups:
            self.fruit = self._in_cups(rng)
        self._cutouts = {
            index: shrunk(read_cutout(self._photos[index]), self._diameter_px * 1.2)
            for index in {fruit.photo_index for fruit in self.fruit if self._photos}
        }
        self._travel_px = self._drive()

    def __len__(self) -> int:
        return len(self._travel_px)

    def frames(self) -> Iterator[Frame]:
        skins: dict[int, Picture] = {}
        # Fruit is laid from the front, so these rise.
        behind_px = np.array([-fruit.start_px for fruit in self.fruit])
        further_on_px = self._number * self._config.camera_offset * self._length_px
        for index, driven_px in enumerate(self._travel_px):
            travel_px = driven_px - further_on_px
            offset = round(-travel_px) % self._length_px
            scene = self._surface[:, offset : offset + self._length_px].copy()
            reach_px = (-self._length_px - self._diameter_px, self._diameter_px)
            in_view = self.fruit[slice(*np.searchsorted(behind_px, np.add(reach_px, travel_px)))]
            if self._config.shows in ("card", "nothing"):
                in_view = []
            skins = {
                f.number: skins[f.number] if f.number in skins else self._skin(f) for f in in_view
            }
            for fruit in in_view:
                self._draw(scene, fruit, skins[fruit.number], travel_px)
            if self._config.shows == "card":
                third_y, third_x = self._breadth_px // 3, self._length_px // 3
                scene[third_y:-third_y, third_x:-third_x] = CARD_GREY
            step_px = abs(driven_px - self._travel_px[max(0, index - 1)])
            yield Frame(self._filmed(scene, step_px, index), index / self.fps, index)

    def travel_at(self, time_s: float) -> float:
        """In lengths of the picture."""
        frame = min(max(int(time_s * self.fps), 0), len(self) - 2)
        times_s = frame / self.fps, (frame + 1) / self.fps
        return (
            float(np.interp(time_s, times_s, self._travel_px[frame : frame + 2])) / self._length_px
        )

    def truth(self) -> dict[str, Any]:
        """Each fruit, with the frame in which it reaches the middle, and its place then."""
        fruits = []
        reached_px = np.maximum.accumulate(self._travel_px)
        for fruit in self.fruit:
            frame = int(np.searchsorted(reached_px, self._length_px / 2 - fruit.start_px))
            along = fruit.start_px + self._travel_px[frame]
            if self._config.direction in ("left", "up"):
                along = self._length_px - along
            centre = (fruit.across_px, along) if self._upright else (along, fruit.across_px)
            ball_px = self._diameter_px * drawn.equator_share(drawn.BALL)
            diameter_mm = BALL_MM * fruit.length_px * drawn.equator_share(fruit.variety) / ball_px
            what = {
                "variety": fruit.variety,
                "grade": fruit.grade,
                "diameter_mm": round(diameter_mm, 2),
            }
            fruits.append(
                {"id": fruit.number + 1, "lane": fruit.lane}
                | ({"photo": str(self._photos[fruit.photo_index])} if self._photos else what)
                | {
                    "frame": frame,
                    "centre": np.round(centre, 1).tolist(),
                    "length_px": round(fruit.length_px, 1),
                }
            )
        settings = self._config.model_dump(mode="json")
        return {
            "simulated": True,
            "count": len(fruits),
            "frames": len(self),
            "fps": self.fps,
            "settings": settings,
            "fruits": fruits,
        }

    def arrival(self, fruit: SimulatedFruit, past_middle: float) -> tuple[float, float]:
        """When it first gets so many picture lengths past the middle, and at what share of the
        top speed. Infinite if the film ends first."""
        # It is drawn about the middle of the pixel of that number.
        needed_px = (0.5 + past_middle) * self._length_px - (fruit.start_px + 0.5)
        frame = int(np.searchsorted(np.maximum.accumulate(self._travel_px), needed_px))
        if not 0 < frame < len(self):
            return np.inf, 0
        step_px = self._travel_px[frame] - self._travel_px[frame - 1]
        time_s = (frame - (self._travel_px[frame] - needed_px) / step_px) / self.fps
        return time_s, step_px / (self._config.step_diameters * self._diameter_px)

    def _lay_fruit(self, rng: np.random.Generator) -> list[SimulatedFruit]:
        config, diameter_px = self._config, self._diameter_px
        # Never closer than the largest fruit is long, so that fruit do not overlap.
        least_px = max(config.spacing_diameters, 1 + SIZE_SPREAD) * diameter_px
        # The belt is already loaded in the first frame.
        next_px = self._length_px - diameter_px * rng.uniform(0.8, 2, config.lanes)
        fruit, spread = [], 0 if config.variety == drawn.BALL else SIZE_SPREAD
        for number in range(config.fruit):
            lane = int(next_px.argmax())
            across = (lane + 0.5) * self._breadth_px / config.lanes + rng.uniform(
                -0.1, 0.1
            ) * diameter_px
            fruit.append(
                SimulatedFruit(
                    number,
                    lane,
                    float(next_px[lane]),
                    across,
                    diameter_px * rng.uniform(1 - spread, 1 + spread),
                    rng.uniform(0, 360),
                    rng.uniform(0.6, 1.2) * config.rolling / self._length_px,
                    config.variety or str(rng.choice(list(drawn.KINDS))),
                    config.grade
                    or str(rng.choice(list(GRADE_SHARES), p=list(GRADE_SHARES.values()))),
                    int(rng.integers(max(1, len(self._photos)))),
                )
            )
            next_px[lane] -= least_px * (1 + rng.exponential(0.3) * config.irregular)
        return fruit

    def _in_cups(self, rng: np.random.Generator) -> list[SimulatedFruit]:
        """At no travel, the gap before the first cup is at the picture's middle."""
        config, fruit, cup = self._config, list[SimulatedFruit](), 0
        while len(fruit) < len(self.fruit):
            row, lane = divmod(cup, config.lanes)
            middle_px = (
                self._length_px / 2 - (row + 0.5) * config.spacing_diameters * self._diameter_px
            )
            across_px, cup = (lane + 0.5) * self._breadth_px / config.lanes, cup + 1
            if config.irregular and rng.random() < EMPTY_CUPS:
                continue
            places = (0.55, -0.55) if rng.random() < config.doubled_cups else (0,)
            for place_d, one in zip(places, self.fruit[len(fruit) :], strict=False):
                start_px = middle_px + place_d * self._diameter_px
                fruit.append(replace(one, lane=lane, start_px=start_px, across_px=across_px))
        return sorted(fruit, key=lambda one: -one.start_px)

    def _drive(self) -> list[float]:
        """How far the belt has moved at each frame, until the last fruit has left."""
        full_step_px = self._config.step_diameters * self._diameter_px
        needed_px = full_step_px * EMPTY_BELT_S * self.fps
        last_camera = (self._config.cameras - 1) * self._config.camera_offset
        if self.fruit:
            needed_px = (
                self._length_px * (1 + self._config.run_on + last_camera)
                + 2 * self._diameter_px
                - min(f.start_px for f in self.fruit)
            )
        first_stop_s = min(STOP_EVERY_S, needed_px / full_step_px / self.fps) / 2
        times_s, speeds = zip(*STOP_AND_REVERSAL, strict=True)
        travel_px = [0.0]
        while travel_px[-1] < needed_px:
            time_s = len(travel_px) / self.fps
            speed = 0.9 + 0.1 * np.cos(time_s * 0.9)
            if self._config.stops and time_s > first_stop_s:
                speed *= np.interp((time_s - first_stop_s) % STOP_EVERY_S, times_s, speeds)
            travel_px.append(travel_px[-1] + float(speed) * full_step_px)
        return travel_px

    def _skin(self, fruit: SimulatedFruit) -> Picture:
        if self._photos:
            return self._cutouts[fruit.photo_index]
        rng = np.random.default_rng((self._config.seed, fruit.number))
        if not self._config.one_sided:
            return drawn.draw_skin(rng, fruit.variety, fruit.grade)[0]
        skin = drawn.draw_skin(rng, fruit.variety, fruit.grade, longitudes=[0.5])[0]
        facing = fruit.angle_deg / 360 + fruit.number % self._config.cameras / self._config.cameras
        return np.roll(skin, round((facing - 0.5) * skin.shape[1]), axis=1)

    def _draw(self, scene: Picture, fruit: SimulatedFruit, skin: Picture, travel_px: float) -> None:
        along_px = fruit.start_px + travel_px
        turns = along_px * fruit.turns_per_px - self._number / self._config.cameras
        if self._photos:
            # A photo has one side only, so it spins where a drawn fruit rolls.
            cutout, angle_deg = skin, fruit.angle_deg + 180 * turns
        else:
            rolled = drawn.view_of(skin, fruit.variety, fruit.angle_deg / 360 - turns)
            cutout, angle_deg = rolled, (fruit.angle_deg - 180) / 6
        place(scene, cutout, (along_px, fruit.across_px), fruit.length_px, angle_deg)

    def _filmed(self, scene: Picture, step_px: float, index: int) -> Picture:
        smear_px = int(step_px * EXPOSURE_SHARE) | 1
        if smear_px > 1:
            scene = cv2.blur(scene, (smear_px, 1))
        light = 0.93 + 0.12 * np.sin(index / self.fps * 0.5)
        grain = self._grain[index * 7 % 16 :][: self._breadth_px]
        scene = balanced(cv2.addWeighted(scene, light, grain, 1, -2), self._config.tint)
        if self._number and self._config.camera_mirrored:
            scene = cv2.flip(scene, 0)
        if self._config.direction in ("left", "up"):
            scene = cv2.flip(scene, 1)
        return cv2.transpose(scene) if self._upright else scene
