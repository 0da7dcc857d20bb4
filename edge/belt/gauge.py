"""One position for the whole line, from its encoder or from whichever camera shows the belt."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from edge.belt.encoder import Encoder
from edge.belt.scene import Scene
from edge.belt.slip import SlipWatch, TravelRatio
from edge.settings.cameras import MountedCamera
from edge.settings.config import BeltConfig
from edge.types import BeltPosition, Place

# A camera that has given nothing for so long no longer tells where the belt is.
STALE_S, STALE_FRAMES = 0.1, 2.5
# Outside these, one of two cameras has the belt's way wrong or shows a standing one.
LEAST_SCALE, MOST_SCALE = 0.1, 10
SILENT = "No count comes from the encoder."


@dataclass
class _Camera:
    mount: MountedCamera
    # The line's position at its latest frame, and whether fruit bore that frame's travel out.
    position: BeltPosition | None = None
    shows_travel: bool = False
    frame_s: float = math.inf
    # For its latest epochs: its own travel at their last frame, and the line's position then.
    ties: dict[int, tuple[float, BeltPosition]] = field(default_factory=dict)
    ratio: TravelRatio = field(default_factory=TravelRatio)
    # Its picture's length, in lengths of the first camera's.
    scale: float = 1


class Gauge:
    """Lengths are those of the first camera's picture, and places are by that picture's middle."""

    def __init__(
        self, belt: BeltConfig, cameras: Sequence[MountedCamera], encoder: Encoder | None = None
    ) -> None:
        self._belt, self._cameras, self._encoder = belt, list(map(_Camera, cameras)), encoder
        self._slip = encoder and SlipWatch(encoder.config.max_slip, encoder.count_length)
        self.position = BeltPosition(0, 0, 0, 0, 0)
        self.has_encoder = encoder is not None
        self.encoder_fault: str | None = None
        # The camera that the position comes from, unless it comes from the encoder.
        self.leader: int | None = None
        # While the encoder leads: the line's travel at its count of 0, and the line's epoch.
        self._encoder_tie: tuple[float, int] | None = None
        self._breadth = 1.0

    def note(self, scene: Scene) -> None:
        """Brings `position` up to this scene."""
        number, own = scene.frame.camera, scene.position
        camera, counted = self._cameras[number], self._counted(scene)
        if self._encoder_tie and counted:
            line = replace(self._on_line(counted, *self._encoder_tie), time_s=own.time_s)
        elif self._encoder_tie:
            # Since the encoder failed, the belt has run some unknown way.
            line = self._lead(number, own, is_lost=True)
        elif leading := self._leading(number, own.time_s):
            travel = leading.travel_at(own.time_s)
            line = replace(leading, time_s=own.time_s, captured_s=own.captured_s, travel=travel)
        else:
            line = self._lead(number, own)
        if not (counted and self._encoder_tie):
            self._encoder_tie = (line.travel - counted.travel, line.epoch) if counted else None
        self.position = line
        self._tie(camera, scene, line)
        if number == 0:
            self._breadth = scene.frame.size_wh[1 - scene.axis] / scene.frame.size_wh[scene.axis]
        if counted:
            self.leader = None
        elif camera.shows_travel and (number == 0 or self._has_better_view(camera)):
            self.leader = number

    def counted_position(self, now_s: float) -> BeltPosition | None:
        """The position between frames, while it comes from the encoder. Any thread may ask."""
        tie = self._encoder_tie
        return self._on_line(self._encoder.position(now_s), *tie) if tie and self._encoder else None

    def count_at(self, place: Place) -> float | None:
        """The encoder's count for this place, never wrapped."""
        if not (self._encoder and (tie := self._encoder_tie)) or place.epoch != tie[1]:
            return None
        return (place.travel - tie[0]) / self._encoder.count_length

    def place_of(self, number: int, place: Place) -> Place:
        """Takes a place as one camera has it."""
        camera = self._cameras[number]
        mount, scale = camera.mount, camera.scale
        own_travel, line = camera.ties.get(place.epoch, (0, replace(self.position, epoch=-1)))
        across = scale * place.across * (-1 if mount.mirrored else 1) + mount.shift
        return Place(
            self._belt.lane_at(across / self._breadth + 0.5) if number else place.lane,
            line.travel + scale * (place.travel - own_travel) - mount.offset,
            scale * place.diameter,
            line.epoch,
            across,
        )

    def stretch_of(self, number: int) -> tuple[float, float]:
        """From where to where this camera sees the belt."""
        camera = self._cameras[number]
        return camera.mount.offset - camera.scale / 2, camera.mount.offset + camera.scale / 2

    def _counted(self, scene: Scene) -> BeltPosition | None:
        """The encoder's position at this frame, unless the encoder is at fault."""
        if not (self._encoder and self._slip):
            return None
        frame = scene.frame
        counted, is_silent = (
            self._encoder.position(frame.captured_s),
            self._encoder.is_silent(frame.captured_s),
        )
        if frame.camera == 0 and self._goes_on(scene) and scene.shows_travel and not is_silent:
            self._slip.note(counted.travel, scene.position.travel, frame.time_s)
        elif frame.camera == 0:
            self._slip.ratio.pause()
        self.encoder_fault = SILENT if is_silent else self._slip.fault(frame.time_s)
        return None if self.encoder_fault else counted

    def _on_line(self, counted: BeltPosition, from_travel: float, epoch: int) -> BeltPosition:
        return replace(counted, travel=counted.travel + from_travel, epoch=epoch)

    def _goes_on(self, scene: Scene) -> bool:
        return scene.position.epoch in self._cameras[scene.frame.camera].ties

    def _leading(self, number: int, time_s: float) -> BeltPosition | None:
        """The position by the leader, if that is another camera and is still looking."""
        is_led = self.leader is not None and self.leader != number
        return self._fresh(self._cameras[self.leader or 0], time_s) if is_led else None

    def _any_other(self, number: int, time_s: float) -> BeltPosition | None:
        others = (camera for index, camera in enumerate(self._cameras) if index != number)
        return next(filter(None, (self._fresh(camera, time_s) for camera in others)), None)

    def _fresh(self, camera: _Camera, time_s: float) -> BeltPosition | None:
        position = camera.position
        stale_s = max(STALE_S, STALE_FRAMES * min(camera.frame_s, 1))
        if not position or position.epoch != self.position.epoch:
            return None
        return position if time_s - position.time_s < stale_s else None

    def _lead(self, number: int, own: BeltPosition, *, is_lost: bool = False) -> BeltPosition:
        """Goes on from this camera's last frame or another's. Failing both, an epoch begins."""
        camera, epoch = self._cameras[number], self.position.epoch
        own_travel, tied = camera.ties.get(own.epoch, (0, None))
        if is_lost or not tied or tied.epoch != epoch:
            if not is_lost and (other := self._any_other(number, own.time_s)):
                own_travel, tied = own.travel, replace(other, travel=other.travel_at(own.time_s))
            else:
                has_begun = any(one.position for one in self._cameras)
                own_travel, tied = 0, BeltPosition(0, 0, 0, 0, 0, epoch + has_begun)
        self.leader = number
        speed, change = camera.scale * own.speed, camera.scale * own.acceleration
        travel = tied.travel + camera.scale * (own.travel - own_travel)
        return BeltPosition(own.time_s, own.captured_s, travel, speed, change, tied.epoch)

    def _has_better_view(self, camera: _Camera) -> bool:
        leader = self._cameras[self.leader or 0]
        return bool(camera.ratio.latest) and not leader.shows_travel

    def _tie(self, camera: _Camera, scene: Scene, line: BeltPosition) -> None:
        own, before = scene.position, camera.position
        is_measured = self._encoder_tie or (self.leader == 0 and self._cameras[0].shows_travel)
        goes_on = before and before.epoch == line.epoch and self._goes_on(scene)
        if not (scene.frame.camera and is_measured and goes_on and scene.shows_travel):
            camera.ratio.pause()
        elif camera.ratio.note(line.travel, own.travel):
            camera.scale = min(max(median(camera.ratio.latest), LEAST_SCALE), MOST_SCALE)
        if before:
            camera.frame_s = min(own.time_s - before.time_s, 1.2 * camera.frame_s + 0.001)
        camera.position, camera.shows_travel = line, scene.shows_travel
        camera.ties[own.epoch] = own.travel, line
        camera.ties.pop(own.epoch - 2, None)
