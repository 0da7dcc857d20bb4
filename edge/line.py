"""Follows the frames of a belt, and gives each fruit that passes exactly one decision."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace
from statistics import median

import numpy as np

from edge.decision.recipe import sorted_by
from edge.orders import Orders
from edge.pipeline import Grader
from edge.types import BeltPosition, Decision, Doubt, Evidence, Frame, Place, Shown, View
from edge.vision.detection import areas
from edge.vision.following import BeltFollower
from edge.vision.odometer import look_alike, strips_of
from edge.vision.outline import equator_px
from edge.vision.planning import Mark, ViewPlanner
from edge.vision.tracking import Track
from edge.vision.views import as_box, cut_view

PLACED_FROM_SIGHTINGS = 4
# On a slow or stopped belt, a fruit still waits no longer than this for the arbiter.
LONGEST_WAIT_S = 30
# Of the top speed, what is remembered after a frame.
TOP_SPEED_MEMORY = 0.9995
STEADY_FRAMES = 9


@dataclass(eq=False)
class Passed:
    """A fruit that has been seen for the last time."""

    evidence: list[Evidence]
    doubts: list[Doubt]
    orders: Orders
    place: Place
    # On the frames' clock.
    deadline_s: float
    decision: Decision
    awaits_verdict: bool = False


@dataclass
class _Passage:
    """What has been seen of one tracked fruit."""

    # Those that stood when it came into view.
    orders: Orders
    evidence: list[Evidence] = field(default_factory=list)
    # Done when the evidence holds all views so far.
    looking: Future[None] | None = None
    marks_xy: list[Mark] = field(default_factory=list)
    # By each recent sighting, the belt's travel when this fruit was at the picture's middle.
    placings_px: deque[float] = field(default_factory=lambda: deque(maxlen=PLACED_FROM_SIGHTINGS))
    # The best look at a fruit that has not yet been wholly in the picture.
    glimpse: View | None = None
    doubled_frames: int = 0
    # Sightings in which the detector was sure of it, less those in which it was not.
    clear_lead: int = 0
    motion_unsure: bool = False
    # From the views so far, if anyone has asked.
    provisional: Decision | None = None
    closed: bool = False
    # Stays None for a thing that turned out to be no fruit.
    passed: Passed | None = None

    def all_evidence(self) -> list[Evidence]:
        if self.looking:
            self.looking.result()
        return self.evidence


class Line:
    """`clock` gives the time on the frames' clock.

    `helper` classifies a fruit's earlier views while the belt is followed. It has to begin its
    jobs in their order.
    """

    def __init__(self, grader: Grader, clock: Callable[[], float], helper: Executor) -> None:
        self._grader, self._belt, self._clock = grader, grader.config.belt, clock
        self._follower = BeltFollower(self._belt, grader.detector.in_frame)
        self._tracker, self._helper = self._follower.tracker, helper
        self._planner = ViewPlanner(self._belt, self._follower)
        self._passages: dict[Track, _Passage] = {}
        self._frame: Frame | None = None
        self._orders: Orders | None = None
        self._top_speed, self._speeds = 0.0, deque[float](maxlen=STEADY_FRAMES)
        self.searches = 0

    @property
    def alarm(self) -> str | None:
        return self._tracker.motion.alarm

    def step(
        self, frame: Frame, orders: Orders, moved: Callable[[BeltPosition], None] | None = None
    ) -> list[Passed]:
        """The fruit that this frame settles. `moved` is told first where the belt is."""
        self._frame, given_up = frame, self._follower.follow(frame)
        if moved or self._grader.config.sorter.gates:
            position = self._follower.position(frame)
            self._speeds.append(position.speed)
            self._top_speed = max(median(self._speeds), self._top_speed * TOP_SPEED_MEMORY)
            if moved:
                moved(position)
        if orders.scale and orders.scale.frame_wh != frame.image_bgr.shape[1::-1]:
            orders = replace(orders, scale=None)
        self._orders = orders
        return self._attend(frame, orders, given_up)

    def finish(self, *doubts: Doubt) -> list[Passed]:
        """Settles the fruit that is still in view when the frames end, or break off."""
        if not (frame := self._frame) or not self._orders:
            return []
        given_up = self._follower.catch_up()
        fruit = [] if given_up is None else self._attend(frame, self._orders, given_up)
        tracks = [track for track in self._open_tracks if track.confirmed or track.seen_now]
        return fruit + self._close(frame, tracks, *doubts)

    def resumes_with(self, frame: Frame) -> bool:
        """After a break. Only if nothing has moved is the fruit in view the fruit that it knows."""
        if not self._frame:
            return True
        before, now, axis = self._frame.image_bgr, frame.image_bgr, self._tracker.axis
        self._follower.resume()
        return before.shape == now.shape and look_alike(
            strips_of(before, axis), strips_of(now, axis)
        )

    def shown(self) -> list[Shown]:
        """Without slivers at the picture's edge, whose labels would cover their neighbours'."""
        shown = []
        for track, passage in self._passages.items():
            if not track.seen_now or areas(track.box_xyxy[None])[0] <= 0.75 * track.diameter_px**2:
                continue
            box = as_box(self._follower.box_now(track))
            if passed := passage.passed:
                shown.append(Shown(box, passed.decision, not passed.awaits_verdict))
            elif not passage.closed:
                seen = passage.evidence.copy()
                if len(seen) > (passage.provisional.views if passage.provisional else 0):
                    passage.provisional = self._grader.judge.decide(seen, (), passage.orders.terms)
                shown.append(Shown(box, passage.provisional, final=False))
        return shown

    def _attend(self, frame: Frame, orders: Orders, given_up: list[Track] | None) -> list[Passed]:
        """Takes the views that are due. `given_up` is None for a frame that was not searched."""
        searched, given_up = given_up is not None, given_up or []
        if searched:
            self.searches += 1
            self._note_sightings(frame, orders)
        viewed = {track: self._passages[track].marks_xy for track in self._open_tracks}
        last, earlier = self._planner.take_views(frame, viewed, searched=searched)
        for track in last:
            self._passages[track].all_evidence()
        self._look_at(self._views(frame, last))
        if earlier:
            before = [job for track in earlier if (job := self._passages[track].looking)]
            looking = self._helper.submit(self._look_at, self._views(frame, earlier), before)
            for track in earlier:
                self._passages[track].looking = looking
        fruit = self._close(frame, [t for t in self._open_tracks if self._is_done(t, given_up)])
        for track in given_up:
            del self._passages[track]
        return fruit

    @property
    def _open_tracks(self) -> list[Track]:
        return [track for track, passage in self._passages.items() if not passage.closed]

    def _is_done(self, track: Track, given_up: list[Track]) -> bool:
        return track.confirmed and (
            len(self._passages[track].marks_xy) >= self._belt.views
            or track in given_up
            or self._tracker.has_passed(track)
        )

    def _note_sightings(self, frame: Frame, orders: Orders) -> None:
        for track in self._tracker.tracks:
            if track not in self._passages:
                self._passages[track] = _Passage(orders)
            passage = self._passages[track]
            if passage.passed or not track.seen_now:
                continue
            passage.clear_lead += (
                1 if track.score >= self._grader.config.detector.min_belief else -1
            )
            # What was dismissed on poor views, as a rotten fruit may be, can still prove to be one.
            passage.closed &= not (track.has_moved and passage.clear_lead > 0)
            if passage.closed:
                continue
            passage.doubled_frames += track.doubled
            passage.motion_unsure |= self.alarm is not None
            if not track.cut_off:
                passage.placings_px.append(self._placing_px(track))
            elif not passage.marks_xy and _shows_more(track, passage.glimpse):
                passage.glimpse = self._view(frame, track)

    def _views(self, frame: Frame, tracks: list[Track]) -> list[tuple[_Passage, View]]:
        return [(self._passages[track], self._view(frame, track)) for track in tracks]

    def _look_at(
        self, views: list[tuple[_Passage, View]], after: Sequence[Future[None]] = ()
    ) -> None:
        """In one batch, once the same fruit's earlier views are done."""
        for job in after:
            job.result()
        if not views:
            return
        seen = self._grader.next_looks([(passage.evidence, view) for passage, view in views])
        for (passage, _), evidence in zip(views, seen, strict=True):
            passage.evidence.append(evidence)

    def _view(self, frame: Frame, track: Track) -> View:
        side_px = self._grader.inspector.side_px
        return cut_view(frame.image_bgr, self._follower.box_now(track), track.score, side_px)

    def _placing_px(self, track: Track) -> float:
        return self._follower.searched_at_px - self._tracker.progress_px(track)

    def _close(self, frame: Frame, tracks: list[Track], *given: Doubt) -> list[Passed]:
        """Leading fruit first, since a sorter pairs decisions with fruit by their order."""
        counted: dict[Track, list[Evidence]] = {}
        for track in sorted(tracks, key=self._tracker.progress_px, reverse=True):
            passage = self._passages[track]
            passage.closed, evidence = True, passage.all_evidence()
            if not evidence and passage.glimpse:
                evidence = self._grader.first_look([passage.glimpse])
            if self._is_on_the_belt(track, evidence):
                counted[track] = evidence
        fruit = []
        for track, evidence in zip(
            counted, self._grader.examined([*counted.values()]), strict=True
        ):
            orders, place = self._passages[track].orders, self._place(frame, track)
            deadline_s = self._deadline_s(frame, track, place)
            doubts = [*given, *self._doubts(track, deadline_s)]
            decision = decision_on(self._grader, evidence, doubts, orders)
            fruit.append(Passed(evidence, doubts, orders, place, deadline_s, decision))
            self._passages[track] = _Passage(orders, closed=True, passed=fruit[-1])
        return fruit

    def _place(self, frame: Frame, track: Track) -> Place:
        axis, size_wh = self._tracker.axis, frame.image_bgr.shape[1::-1]
        lane = int(track.centre_xy[1 - axis] / size_wh[1 - axis] * self._belt.lanes) + 1
        placings_px = self._passages[track].placings_px or [self._placing_px(track)]
        return Place(
            min(max(lane, 1), self._belt.lanes),
            sum(placings_px) / len(placings_px) / size_wh[axis],
            track.diameter_px / size_wh[axis],
        )

    def _deadline_s(self, frame: Frame, track: Track, place: Place) -> float:
        """With gates, the earliest that it can be at the first one: a slow belt may speed up."""
        sorter = self._grader.config.sorter
        if not sorter.view_mm or not (gates := sorter.gates_of(place.lane)):
            return track.seen_s + self._belt.deadline_s
        travel = self._follower.travel_px / frame.image_bgr.shape[1 - self._tracker.axis]
        way = place.travel + gates[0].distance_mm / sorter.view_mm - travel
        within_s = min(LONGEST_WAIT_S, way / max(self._top_speed, 1e-6))
        return frame.time_s + within_s - gates[0].lead_ms / 1000

    def _doubts(self, track: Track, deadline_s: float) -> list[Doubt]:
        passage = self._passages[track]
        doubts: dict[Doubt, bool] = {
            "motion_unsure": passage.motion_unsure or self.alarm is not None,
            "late": self._clock() > deadline_s,
            "doubled": passage.doubled_frames * 2 > track.hits,
            "partly_seen": not passage.evidence,
        }
        return [doubt for doubt, holds in doubts.items() if holds]

    def _is_on_the_belt(self, track: Track, evidence: list[Evidence]) -> bool:
        """A moving thing that the detector is sure of is counted, and rechecked if no fruit."""
        if track.fixed and not track.has_moved:
            return False
        enough = self._grader.config.detector.min_belief
        clear_views = min(seen.view.score for seen in evidence) >= enough
        detector_sure = track.has_moved and (clear_views or self._passages[track].clear_lead > 0)
        return detector_sure or self._grader.judge.belief(evidence) >= enough


def decision_on(
    grader: Grader,
    evidence: list[Evidence],
    doubts: list[Doubt],
    orders: Orders,
    verdict: str | None = None,
) -> Decision:
    """Graded, measured and sorted. Any thread may ask."""
    decision, diameter_mm = grader.decide(evidence, doubts, orders.terms, verdict), None
    if orders.scale and "partly_seen" not in doubts:
        views = [seen.view for seen in evidence]
        diameter_px = equator_px(views, orders.terms.declared, grader.config.size)
        diameter_mm = orders.scale.millimetres(diameter_px) if diameter_px else None
    return sorted_by(orders.recipe, decision, diameter_mm)


def _shows_more(track: Track, glimpse: View | None) -> bool:
    return glimpse is None or bool(np.greater(*areas(np.array([track.box_xyxy, glimpse.box_xyxy]))))
