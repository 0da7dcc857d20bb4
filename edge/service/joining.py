"""Joins what several cameras have seen of a fruit, and hands each fruit on once."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from edge.belt.gauge import Gauge
from edge.belt.planning import SAME_LANE
from edge.belt.scene import Fruit
from edge.lots.active import ActiveLot
from edge.service.views import ViewedFruit
from edge.types import Doubt, Evidence, Place

# In diameters, along the belt and across it. From two sides, a fruit's height shifts it across.
SAME_FRUIT_ALONG, SAME_FRUIT_ACROSS = 0.6, 0.8
# In lengths of the picture, past the last camera. A reversal may bring a fruit back from so far.
REMEMBERED_FOR = 4
MAX_REMEMBERED = 1000
# Of the latest fruit, so many that a working camera has missed show that one is misplaced.
LATEST_FRUIT, MISSED_FRUIT = 10, 6
# From so many on, two cameras' views may be of two fruit.
DOUBTFUL_FROM = 3


@dataclass(frozen=True)
class JoinedFruit:
    """A fruit that no camera will look at again."""

    # As each camera knows it.
    names: tuple[Fruit, ...]
    place: Place
    seen_s: float
    lot: ActiveLot
    evidence: list[Evidence]
    doubts: tuple[Doubt, ...]
    count: int | None = None
    cup: int | None = None


@dataclass(eq=False)
class _Joint:
    place: Place
    # For each camera that has seen it, that camera's own epoch.
    epochs: dict[int, int]
    parts: list[ViewedFruit] = field(default_factory=list)


class Joiner:
    def __init__(self, gauge: Gauge, cameras: int) -> None:
        self._gauge, self._cameras = gauge, range(cameras)
        self._waiting: list[_Joint] = []
        self._handed_on: deque[_Joint] = deque(maxlen=MAX_REMEMBERED)
        # For each camera that has failed, the line's travel at which it last could not look.
        self._blind_at: dict[int, float] = {}
        self._began_at: float | None = None
        self._missed: deque[bool] = deque(maxlen=LATEST_FRUIT)

    @property
    def lots_waiting(self) -> set[int]:
        return {joint.parts[0].lot.id for joint in self._waiting}

    @property
    def cameras_disagree(self) -> bool:
        return sum(self._missed) >= MISSED_FRUIT

    def so_far(self, fruit: Fruit) -> tuple[list[Evidence], ActiveLot] | None:
        parts = (part for joint in self._waiting for part in joint.parts)
        return next(((p.evidence, p.lot) for p in parts if p.sighting.fruit is fruit), None)

    def note_counted(self, camera: int, places: Iterable[Place]) -> None:
        """Takes the fruit that an earlier run has counted, as this camera places it."""
        for place in places:
            self._handed_on.append(
                _Joint(self._gauge.place_of(camera, place), {camera: place.epoch})
            )

    def add(self, camera: int, viewed: ViewedFruit, place: Place) -> None:
        """`place` is on the line. What is seen of a fruit after it was handed on is dropped."""
        epoch = viewed.sighting.place.epoch
        # A camera that has not lost the belt knows best which fruit is which.
        joints = (j for j in (*self._waiting, *self._handed_on) if j.epochs.get(camera) != epoch)
        joint = min(joints, key=lambda one: _apart(one.place, place), default=None)
        if not joint or _apart(joint.place, place) > 1:
            self._waiting.append(joint := _Joint(place, {}))
        elif camera == 0:
            # The gates are measured from this camera, and need no offset's error.
            joint.place = place
        joint.epochs[camera] = epoch
        if joint in self._waiting:
            joint.parts.append(viewed)

    def completed(self, blind: Collection[int], *, all_of_it: bool = False) -> list[JoinedFruit]:
        """The fruit that has been seen by every camera or has passed it, in its lane's order.

        `blind` are the cameras that cannot look just now.
        """
        position = self._gauge.position
        self._began_at = position.travel if self._began_at is None else self._began_at
        self._blind_at |= dict.fromkeys(blind, position.travel)
        done, held = list[_Joint](), list[_Joint]()
        for joint in sorted(self._waiting, key=lambda one: (one.place.epoch, one.place.travel)):
            is_ready = all(
                camera in joint.epochs or self._has_passed(joint, camera)
                for camera in self._cameras
            )
            is_behind = any(_share_a_lane(joint.place, other.place) for other in held)
            (done if all_of_it or (is_ready and not is_behind) else held).append(joint)
        self._waiting = held
        joined = [self._joined(joint) for joint in done]
        self._handed_on.extend(_Joint(joint.place, joint.epochs) for joint in done)
        self._forget()
        return joined

    def _has_passed(self, joint: _Joint, camera: int) -> bool:
        position, place = self._gauge.position, joint.place
        beyond = position.travel - place.travel - self._gauge.stretch_of(camera)[1]
        return place.epoch != position.epoch or beyond > place.diameter

    def _joined(self, joint: _Joint) -> JoinedFruit:
        parts = joint.parts
        doubts = [doubt for part in parts for doubt in part.doubts]
        doubts += self._doubts_of_cameras(joint)
        return JoinedFruit(
            tuple(part.sighting.fruit for part in parts),
            joint.place,
            max(part.sighting.seen_s for part in parts),
            parts[0].lot,
            [seen for part in parts for seen in part.evidence],
            tuple(dict.fromkeys(doubts)),
        )

    def _doubts_of_cameras(self, joint: _Joint) -> list[Doubt]:
        missing = [camera for camera in self._cameras if camera not in joint.epochs]
        came_at = {c: joint.place.travel + self._gauge.stretch_of(c)[0] for c in missing}
        if joint.place.epoch != self._gauge.position.epoch or any(
            self._blind_at.get(camera, -math.inf) > at for camera, at in came_at.items()
        ):
            return ["camera_fault"] if missing else []
        # Fruit that was past a camera's middle at the start says nothing of that camera's place.
        middles = (joint.place.travel + sum(self._gauge.stretch_of(c)) / 2 for c in missing)
        if all(at > (self._began_at or 0) for at in middles):
            self._missed.append(bool(missing))
        return ["partly_seen"] if missing or sum(self._missed) >= DOUBTFUL_FROM else []

    def _forget(self) -> None:
        position, handed_on = self._gauge.position, self._handed_on
        last = max(self._gauge.stretch_of(camera)[1] for camera in self._cameras) + REMEMBERED_FOR
        while handed_on and (
            handed_on[0].place.epoch != position.epoch
            or position.travel - handed_on[0].place.travel > last
        ):
            handed_on.popleft()


def _apart(first: Place, second: Place) -> float:
    """Up to 1 for two sightings of one fruit."""
    if first.epoch != second.epoch:
        return math.inf
    along, across = first.travel - second.travel, first.across - second.across
    distance = math.hypot(along / SAME_FRUIT_ALONG, across / SAME_FRUIT_ACROSS)
    return distance / max(first.diameter, second.diameter)


def _share_a_lane(first: Place, second: Place) -> bool:
    return abs(first.across - second.across) < SAME_LANE * first.diameter
