"""Gives each fruit whose views are done its grade, size and outlet, and its deadline."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median

from edge.belt.scene import Fruit, Scene, Sighting
from edge.decision.measuring import sizes_of
from edge.decision.recipe import sorted_by
from edge.grading.grader import Grader
from edge.inspection.outline import equator_px
from edge.lots.active import ActiveLot
from edge.service.views import ViewedFruit
from edge.settings.config import SizeConfig, SorterConfig
from edge.types import Decision, Doubt, Evidence, Place

# On a slow or stopped belt, a fruit still waits no longer than this for the arbiter.
LONGEST_WAIT_S = 30
# Of the top speed, what is remembered after a frame.
TOP_SPEED_MEMORY = 0.9995
STEADY_FRAMES = 9


@dataclass(frozen=True)
class DecidedFruit:
    fruit: Fruit
    place: Place
    lot: ActiveLot
    evidence: list[Evidence]
    # Those that come from the belt, and not from the models.
    doubts: tuple[Doubt, ...]
    # On the frames' clock.
    deadline_s: float
    decision: Decision


class Decider:
    """`clock` gives the time on the frames' clock."""

    def __init__(
        self,
        grader: Grader,
        size: SizeConfig,
        sorter: SorterConfig,
        deadline_s: float,
        clock: Callable[[], float],
    ) -> None:
        self._grader, self._size, self._sorter = grader, size, sorter
        self._without_gates_s, self._clock = deadline_s, clock
        self._top_speed, self._speeds = 0.0, deque[float](maxlen=STEADY_FRAMES)

    def decide(self, scene: Scene, viewed: list[ViewedFruit]) -> list[DecidedFruit]:
        """Takes every scene, to learn how fast the belt can run."""
        self._speeds.append(scene.position.speed)
        self._top_speed = max(median(self._speeds), self._top_speed * TOP_SPEED_MEMORY)
        if not viewed:
            return []
        decided = []
        for one, evidence in zip(
            viewed, self._grader.examined([one.evidence for one in viewed]), strict=True
        ):
            deadline_s, place = self._deadline_s(scene, one.sighting), one.sighting.place
            doubts: tuple[Doubt, ...] = (
                (*one.doubts, "late") if self._clock() > deadline_s else one.doubts
            )
            decision = self._decision(evidence, doubts, one.lot)
            decided.append(
                DecidedFruit(
                    one.sighting.fruit, place, one.lot, evidence, doubts, deadline_s, decision
                )
            )
        return decided

    def with_verdict(self, decided: DecidedFruit, variety: str | None) -> DecidedFruit:
        """The fruit as the arbiter's verdict has it. Any thread may ask."""
        decision = self._decision(decided.evidence, decided.doubts, decided.lot, variety)
        return replace(decided, decision=decision)

    def _decision(
        self,
        evidence: list[Evidence],
        doubts: tuple[Doubt, ...],
        lot: ActiveLot,
        verdict: str | None = None,
    ) -> Decision:
        decision = self._grader.decide(evidence, doubts, lot.terms, verdict)
        if lot.scale and "partly_seen" not in doubts:
            views, skins = [seen.view for seen in evidence], [s.skin for s in evidence if s.skin]
            if diameter_px := equator_px(views, lot.terms.declared, self._size):
                sizes = sizes_of(
                    skins, lot.scale.millimetres(diameter_px), diameter_px, lot.density
                )
                decision = replace(decision, measures={**decision.measures, **sizes})
        return sorted_by(lot.recipe, decision, lot.terms.variety)

    def _deadline_s(self, scene: Scene, sighting: Sighting) -> float:
        """With gates, the earliest that the fruit can be at the first: a slow belt may speed up."""
        place, now_s, view_mm = sighting.place, scene.frame.time_s, self._sorter.view_mm
        gates = self._sorter.gates_of(place.lane)
        if not (view_mm and gates and place.epoch == scene.position.epoch):
            # The time for which it was waited for, in case it came back, is not held against it.
            due_s = sighting.seen_s + self._without_gates_s
            return due_s if due_s > now_s else now_s + self._without_gates_s
        way = place.travel + gates[0].distance_mm / view_mm - scene.position.travel
        return (
            now_s + min(LONGEST_WAIT_S, way / max(self._top_speed, 1e-6)) - gates[0].lead_ms / 1000
        )
