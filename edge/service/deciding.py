"""Gives each fruit whose views are done its grade, size and outlet, and its deadline."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median

from edge.decision.measuring import sizes_of
from edge.decision.recipe import sorted_by
from edge.grading.grader import Grader
from edge.inspection.outline import equator_px
from edge.service.joining import JoinedFruit
from edge.settings.config import SizeConfig
from edge.settings.sorter import SorterConfig
from edge.types import BeltPosition, Decision, Doubt, View

# On a slow or stopped belt, a fruit still waits no longer than this for the arbiter.
LONGEST_WAIT_S = 30
# Of the top speed, what is remembered after a frame.
TOP_SPEED_MEMORY = 0.9995
STEADY_FRAMES = 9


@dataclass(frozen=True)
class DecidedFruit:
    fruit: JoinedFruit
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

    def decide(self, position: BeltPosition, joined: list[JoinedFruit]) -> list[DecidedFruit]:
        """Takes every position, to learn how fast the belt can run."""
        self._speeds.append(position.speed)
        self._top_speed = max(median(self._speeds), self._top_speed * TOP_SPEED_MEMORY)
        if not joined:
            return []
        decided = []
        for one, evidence in zip(
            joined, self._grader.examined([one.evidence for one in joined]), strict=True
        ):
            deadline_s = self._deadline_s(position, one)
            doubts: tuple[Doubt, ...] = (
                (*one.doubts, "late") if self._clock() > deadline_s else one.doubts
            )
            fruit = replace(one, evidence=evidence, doubts=doubts)
            decided.append(DecidedFruit(fruit, deadline_s, self._decision(fruit)))
        return decided

    def with_verdict(self, decided: DecidedFruit, variety: str | None) -> DecidedFruit:
        """The fruit as the arbiter's verdict has it. Any thread may ask."""
        return replace(decided, decision=self._decision(decided.fruit, variety))

    def _decision(self, fruit: JoinedFruit, verdict: str | None = None) -> Decision:
        lot = fruit.lot
        decision = self._grader.decide(fruit.evidence, fruit.doubts, lot.terms, verdict)
        measures = {**decision.measures, **self._sizes(fruit)}
        decision = replace(decision, measures=measures, count=fruit.count, cup=fruit.cup)
        return sorted_by(lot.recipe, decision, lot.terms.variety)

    def _sizes(self, fruit: JoinedFruit) -> dict[str, float]:
        """An uncalibrated camera takes its scale from this fruit's size under the others."""
        lot, diameters_px = fruit.lot, {}
        if not lot.scales or "partly_seen" in fruit.doubts:
            return {}
        for camera in {seen.view.camera for seen in fruit.evidence}:
            views = [seen.view for seen in fruit.evidence if seen.view.camera == camera]
            diameters_px[camera] = equator_px(views, lot.terms.declared, self._size)
        measured = {camera: px for camera, px in diameters_px.items() if px}
        each_mm = [lot.scales[c].millimetres(px) for c, px in measured.items() if c in lot.scales]
        if not each_mm:
            return {}
        diameter_mm = round(median(each_mm), 1)
        # Where no outline fits, the box will do for the scale of that camera's marks.
        mm_a_px = {
            seen.view.camera: diameter_mm / measured.get(seen.view.camera, _side_px(seen.view))
            for seen in fruit.evidence
        }
        return sizes_of(fruit.evidence, diameter_mm, mm_a_px, lot.density)

    def _deadline_s(self, position: BeltPosition, fruit: JoinedFruit) -> float:
        """With gates, the earliest that the fruit can be at the first: a slow belt may speed up."""
        place, now_s, view_mm = fruit.place, position.time_s, self._sorter.view_mm
        gates = self._sorter.gates_of(place.lane)
        if not (view_mm and gates and place.epoch == position.epoch):
            # The time for which it was waited for, in case it came back, is not held against it.
            due_s = fruit.seen_s + self._without_gates_s
            return due_s if due_s > now_s else now_s + self._without_gates_s
        way = place.travel + gates[0].distance_mm / view_mm - position.travel
        return (
            now_s + min(LONGEST_WAIT_S, way / max(self._top_speed, 1e-6)) - gates[0].lead_ms / 1000
        )


def _side_px(view: View) -> float:
    x0, y0, x1, y1 = view.box_xyxy
    return (x1 - x0 + y1 - y0) / 2
