"""The way of a frame from the belt to decisions: each step once, in order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

from edge.belt.alignment import Passings
from edge.belt.belt import Belt
from edge.belt.cups import Cups
from edge.belt.encoder import Encoder
from edge.belt.gaps import SHORT_GAP_S
from edge.belt.gauge import Gauge
from edge.belt.scene import Fruit, Scene
from edge.grading.grader import Grader
from edge.lots.active import ActiveLot
from edge.service.deciding import DecidedFruit, Decider
from edge.service.joining import JoinedFruit, Joiner
from edge.service.views import ViewedFruit, ViewGatherer
from edge.settings.config import Config
from edge.types import BeltMemory, Doubt, Evidence, Frame

# A camera that is so far behind the others has failed, whether it says so or not.
BLIND_AFTER_S = 0.3


@dataclass
class CameraSteps:
    belt: Belt
    views: ViewGatherer
    scene: Scene | None = None


class Steps:
    """`clock` gives the time on the frames' clock, and `helper` classifies earlier views."""

    def __init__(
        self,
        grader: Grader,
        config: Config,
        clock: Callable[[], float],
        helper: Executor,
        memories: Sequence[BeltMemory | None] = (),
        encoder: Encoder | None = None,
        *,
        live: bool = True,
    ) -> None:
        mounted, counting = config.mounted, config.sorter.encoder
        self.cameras: list[CameraSteps] = []
        for number, camera in enumerate(mounted):
            own = {"direction": camera.direction} if number else {}
            memory = memories[number] if memories else None
            belt = Belt(
                config.belt.model_copy(update=own), grader.detector.in_frame, memory, live=live
            )
            self.cameras.append(CameraSteps(belt, ViewGatherer(grader, config, camera, helper)))
        self.gauge, self.passings = Gauge(config.belt, mounted, encoder), Passings(mounted)
        self.joiner, self._counting = Joiner(self.gauge, len(mounted)), counting
        self.cups = Cups(counting, counting.counts_a_cup) if counting.counts_a_cup else None
        self.decider = Decider(grader, config.size, config.sorter, config.belt.deadline_s, clock)
        self._began_s: float | None = None

    @property
    def lots_in_view(self) -> set[int]:
        """The lots that undecided fruit may yet join."""
        return self.joiner.lots_waiting.union(*(one.views.lots_in_view for one in self.cameras))

    @property
    def is_standing(self) -> bool:
        return self.cameras[self.gauge.leader or 0].belt.is_standing

    def so_far(self, camera: int, fruit: Fruit) -> tuple[list[Evidence], ActiveLot] | None:
        """For an undecided fruit, this camera's views that have been classified."""
        return self.cameras[camera].views.so_far(fruit) or self.joiner.so_far(fruit)

    def follow(self, frame: Frame, *, after_break: bool = False) -> Scene:
        camera = self.cameras[frame.camera]
        is_first = not camera.scene
        camera.scene = camera.belt.follow(frame, after_break=after_break)
        self._began_s = frame.time_s if self._began_s is None else self._began_s
        self.gauge.note(camera.scene)
        if is_first:
            self.joiner.note_counted(frame.camera, (place for place, _ in camera.belt.resumed[0]))
        return camera.scene

    def decide(self, scene: Scene, lot: ActiveLot) -> list[DecidedFruit]:
        """The fruit that this scene completes. New fruit joins the lot."""
        self._join(scene, self.cameras[scene.frame.camera].views.gather(scene, lot))
        for number in self.blind(SHORT_GAP_S):
            self._give_up(number, lot, ["camera_fault"])
        return self._decided(self.joiner.completed(self.blind()))

    def finish(self, lot: ActiveLot, *doubts: Doubt) -> list[DecidedFruit]:
        """Decides the fruit that is still in view when the frames end, or break off."""
        blind = self.blind()
        for number in range(len(self.cameras)):
            self._give_up(number, lot, ["camera_fault"] if number in blind else doubts, last=True)
        return self._decided(self.joiner.completed(blind, all_of_it=True))

    def blind(self, for_s: float = BLIND_AFTER_S) -> list[int]:
        """The cameras that have given no picture for so long, while another has."""
        times_s = [c.scene.frame.time_s if c.scene else self._began_s or 0 for c in self.cameras]
        return [number for number, time_s in enumerate(times_s) if time_s < max(times_s) - for_s]

    def _give_up(
        self, number: int, lot: ActiveLot, doubts: Sequence[Doubt], *, last: bool = False
    ) -> None:
        camera = self.cameras[number]
        if (last or camera.views.lots_in_view) and (scene := camera.belt.last_scene()):
            self._join(scene, camera.views.gather(scene, lot))
            self._join(scene, camera.views.finish(scene, doubts))

    def _join(self, scene: Scene, viewed: list[ViewedFruit]) -> None:
        number, gauge = scene.frame.camera, self.gauge
        if viewed and self.cups:
            riding = (
                one for one in scene.sightings if one.confirmed and one.whole and not one.fixed
            )
            places = [gauge.place_of(number, sighting.place) for sighting in riding]
            counts = ((place.lane, gauge.count_at(place)) for place in places)
            self.cups.note_picture((lane, count) for lane, count in counts if count is not None)
        for one in viewed:
            place = gauge.place_of(number, one.sighting.place)
            self.passings.add(number, place)
            self.joiner.add(number, one, place)

    def _decided(self, joined: list[JoinedFruit]) -> list[DecidedFruit]:
        sizes_wh = [one.scene.frame.size_wh if one.scene else None for one in self.cameras]
        counted = [
            self._counted(replace(one, lot=_measurable(one.lot, sizes_wh))) for one in joined
        ]
        return self.decider.decide(self.gauge.position, counted)

    def _counted(self, fruit: JoinedFruit) -> JoinedFruit:
        """The fruit with its count and its cup, on a line that has an encoder."""
        if (count := self.gauge.count_at(fruit.place)) is None:
            doubts: tuple[Doubt, ...] = ("motion_unsure",) if self.gauge.has_encoder else ()
            return replace(fruit, doubts=tuple(dict.fromkeys(fruit.doubts + doubts)))
        cup, alone = self.cups.cup_of(fruit.place.lane, count) if self.cups else (None, True)
        doubts = fruit.doubts if alone or "doubled" in fruit.doubts else (*fruit.doubts, "doubled")
        return replace(fruit, count=self._counting.wrapped(count), cup=cup, doubts=doubts)


def _measurable(lot: ActiveLot, sizes_wh: Sequence[tuple[int, int] | None]) -> ActiveLot:
    """The lot, without the scales that were calibrated on pictures of another size."""
    scales = {
        number: scale for number, scale in lot.scales.items() if scale.frame_wh == sizes_wh[number]
    }
    return replace(lot, scales=scales)
