"""The way of a frame from the belt to decisions: each step once, in order."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace

from edge.belt.belt import Belt
from edge.belt.scene import Scene
from edge.grading.grader import Grader
from edge.lots.active import ActiveLot
from edge.service.deciding import DecidedFruit, Decider
from edge.service.views import ViewGatherer
from edge.settings.config import Config
from edge.types import BeltMemory, Doubt, Frame


class Steps:
    """`clock` gives the time on the frames' clock, and `helper` classifies earlier views."""

    def __init__(
        self,
        grader: Grader,
        config: Config,
        clock: Callable[[], float],
        helper: Executor,
        memory: BeltMemory | None = None,
        *,
        live: bool = True,
    ) -> None:
        self.belt = Belt(config.belt, grader.detector.in_frame, memory, live=live)
        self.views = ViewGatherer(grader, config.belt, config.detector.min_belief, helper)
        self.decider = Decider(grader, config.size, config.sorter, config.belt.deadline_s, clock)

    def decide(self, scene: Scene, lot: ActiveLot) -> list[DecidedFruit]:
        """The fruit that this scene completes. New fruit joins the lot."""
        return self.decider.decide(scene, self.views.gather(scene, _measurable(lot, scene.frame)))

    def finish(self, lot: ActiveLot, *doubts: Doubt) -> list[DecidedFruit]:
        """Decides the fruit that is still in view when the frames end, or break off."""
        if not (scene := self.belt.last_scene()):
            return []
        decided = self.decide(scene, lot)
        return decided + self.decider.decide(scene, self.views.finish(scene, doubts))


def _measurable(lot: ActiveLot, frame: Frame) -> ActiveLot:
    """The lot, without a scale that was calibrated on pictures of another size."""
    fits = not lot.scale or lot.scale.frame_wh == frame.image_bgr.shape[1::-1]
    return lot if fits else replace(lot, scale=None)
