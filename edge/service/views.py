"""Gathers each fruit's views as it crosses the picture, and hands the fruit on once."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace

import numpy as np

from edge.belt.marks import shows_part
from edge.belt.planning import DueView, Spot, due_views
from edge.belt.scene import Fruit, Scene, Sighting
from edge.grading.grader import Grader
from edge.inspection.turning import Turning, facing_of
from edge.inspection.views import cut_view
from edge.lots.active import ActiveLot
from edge.settings.cameras import MountedCamera
from edge.settings.config import Config
from edge.types import Box, Doubt, Evidence, Floats, View

# A fruit that has views is decided once it has been hidden for this share of `belt.deadline_s`.
HIDDEN_SHARE = 0.6


@dataclass(frozen=True)
class ViewedFruit:
    """A fruit that has been seen for the last time."""

    sighting: Sighting
    # The one that stood when it came into view.
    lot: ActiveLot
    evidence: list[Evidence]
    doubts: tuple[Doubt, ...]


@dataclass
class _Passage:
    """What has been seen of one undecided fruit. Only `evidence` is written by a helper."""

    lot: ActiveLot
    sighting: Sighting
    turning: Turning | None
    spots: list[Spot] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    # Done when the evidence holds all views so far.
    looking: Future[None] | None = None
    # The best look at a fruit that has not yet shown whole.
    glimpse: View | None = None
    searches_found: int = 0
    searches_doubled: int = 0
    # Searches in which the detector was sure of it, less those in which it was not.
    clear_lead: int = 0
    motion_unsure: bool = False
    # It has been taken for no fruit.
    dismissed: bool = False

    def all_evidence(self) -> list[Evidence]:
        if self.looking:
            self.looking.result()
        return self.evidence


class ViewGatherer:
    """`helper` classifies earlier views meanwhile, and has to begin its jobs in their order."""

    def __init__(
        self, grader: Grader, config: Config, camera: MountedCamera, helper: Executor
    ) -> None:
        self._grader, self._config, self._camera, self._helper = grader, config.belt, camera, helper
        self._min_belief = config.detector.min_belief
        self._passages: dict[Fruit, _Passage] = {}
        self._handed_on: set[Fruit] = set()

    @property
    def lots_in_view(self) -> set[int]:
        """The lots that undecided fruit may yet join."""
        return {passage.lot.id for passage in self._open if not passage.sighting.fixed}

    def so_far(self, fruit: Fruit) -> tuple[list[Evidence], ActiveLot] | None:
        """For an undecided fruit, the views that have been classified."""
        passage = self._passages.get(fruit)
        return (passage.evidence.copy(), passage.lot) if passage and not passage.dismissed else None

    def gather(self, scene: Scene, lot: ActiveLot) -> list[ViewedFruit]:
        """Takes the views that are due, and returns the fruit that will have no more."""
        for sighting in scene.sightings:
            if sighting.fruit not in self._handed_on and not sighting.fruit.counted_for:
                self._note(scene, sighting, lot)
        self._take_views(scene)
        cut_short: list[Doubt] = [] if scene.blind_s is None else ["camera_fault"]
        forgotten = [p for p in self._open if p.sighting.fruit in scene.forgotten]
        done = [
            p for p in self._open if p.sighting.fruit not in scene.forgotten and self._is_done(p)
        ]
        viewed = self._close(scene, [p for p in forgotten if p.sighting.confirmed], cut_short)
        viewed += self._close(scene, done, [])
        for fruit in scene.forgotten:
            self._passages.pop(fruit, None)
            self._handed_on.discard(fruit)
        return viewed

    def finish(self, scene: Scene, doubts: Sequence[Doubt]) -> list[ViewedFruit]:
        """The fruit that is still undecided when the frames end, or break off."""
        return self._close(
            scene, [p for p in self._open if p.sighting.confirmed or p.sighting.found], doubts
        )

    @property
    def _open(self) -> list[_Passage]:
        return [passage for passage in self._passages.values() if not passage.dismissed]

    def _note(self, scene: Scene, sighting: Sighting, lot: ActiveLot) -> None:
        passage = self._passages.get(sighting.fruit)
        passage = passage or _Passage(lot, sighting, Turning() if self._config.rollers else None)
        if passage.turning and sighting.found and sighting.whole:
            passage.turning.follow(scene.frame.image_bgr, sighting.box_xyxy, scene.axis)
        if passage.dismissed or passage.sighting.fixed:
            # It holds no lot open, so it joins the one that stands if it proves a fruit.
            passage.lot = lot
        self._passages[sighting.fruit], passage.sighting = passage, sighting
        if not (scene.searched and sighting.found):
            return
        passage.clear_lead += 1 if sighting.score >= self._min_belief else -1
        # What was dismissed on poor views, as a rotten fruit may be, can still prove to be one.
        passage.dismissed &= not (sighting.has_moved and passage.clear_lead > 0)
        passage.searches_found += 1
        passage.searches_doubled += sighting.doubled
        passage.motion_unsure |= scene.motion_alarm is not None
        if passage.boxes and shows_part(_size_wh(passage.boxes[0]), sighting.whole_wh):
            # It came out from under something, and what was taken for it was a sliver.
            passage.glimpse = passage.all_evidence()[-1].view
            passage.spots, passage.boxes, passage.evidence = [], [], []
        if not (sighting.whole or passage.spots) and _shows_more(sighting, passage.glimpse):
            passage.glimpse = self._view(scene, passage)

    def _take_views(self, scene: Scene) -> None:
        taken = {passage.sighting.fruit: passage.spots for passage in self._open}
        turned = {
            passage.sighting.fruit
            for passage in self._open
            if passage.turning and passage.turning.shows_new_side(self._config.views)
        }
        last, earlier = (
            self._cut(scene, due) for due in due_views(self._config, scene, taken, turned)
        )
        for passage, _ in last:
            passage.all_evidence()
        self._look_at(last)
        if earlier:
            before = [passage.looking for passage, _ in earlier if passage.looking]
            looking = self._helper.submit(self._look_at, earlier, before)
            for passage, _ in earlier:
                passage.looking = looking

    def _cut(self, scene: Scene, due: list[DueView]) -> list[tuple[_Passage, View]]:
        views = []
        for sighting, spot, _ in due:
            passage = self._passages[sighting.fruit]
            passage.spots.append(spot)
            passage.boxes.append(sighting.box_xyxy)
            if passage.turning:
                passage.turning.note_view()
            views.append((passage, self._view(scene, passage)))
        return views

    def _view(self, scene: Scene, passage: _Passage) -> View:
        sighting, side_px = passage.sighting, self._grader.inspector.side_px
        view = cut_view(scene.frame.image_bgr, np.array(sighting.box_xyxy), sighting.score, side_px)
        facing = facing_of(self._camera, scene.axis, scene.forward_sign, passage.turning)
        return replace(view, camera=scene.frame.camera, facing=facing)

    def _look_at(
        self, views: list[tuple[_Passage, View]], after: Sequence[Future[None]] = ()
    ) -> None:
        """Classifies them in one batch, once the same fruit's earlier views are done."""
        for job in after:
            job.result()
        if not views:
            return
        seen = self._grader.next_looks([(passage.evidence, view) for passage, view in views])
        for (passage, _), evidence in zip(views, seen, strict=True):
            passage.evidence.append(evidence)

    def _is_done(self, passage: _Passage) -> bool:
        sighting, views = passage.sighting, len(passage.spots)
        overdue = views > 0 and sighting.hidden_s > HIDDEN_SHARE * self._config.deadline_s
        return sighting.confirmed and (
            views >= self._config.views or overdue or sighting.has_passed
        )

    def _close(
        self, scene: Scene, passages: list[_Passage], given: Sequence[Doubt]
    ) -> list[ViewedFruit]:
        """Leading fruit first, since a sorter pairs decisions with fruit by their order."""
        viewed = []
        for passage in sorted(passages, key=lambda one: -one.sighting.progress_px):
            sighting, evidence = passage.sighting, passage.all_evidence()
            doubts: dict[Doubt, bool] = {
                "motion_unsure": passage.motion_unsure or scene.motion_alarm is not None,
                "doubled": passage.searches_doubled * 2 > passage.searches_found,
                "partly_seen": not evidence,
            }
            if not evidence and passage.glimpse:
                evidence = self._grader.first_look([passage.glimpse])
            passage.dismissed = not (evidence and self._is_fruit(passage, evidence))
            if not passage.dismissed:
                del self._passages[sighting.fruit]
                self._handed_on.add(sighting.fruit)
                found = (doubt for doubt, holds in doubts.items() if holds)
                viewed.append(ViewedFruit(sighting, passage.lot, evidence, (*given, *found)))
        return viewed

    def _is_fruit(self, passage: _Passage, evidence: list[Evidence]) -> bool:
        """A moving thing that the detector is sure of is counted, and rechecked if no fruit."""
        sighting = passage.sighting
        # A glimpse at the edge that never came further is a part of a fruit that was seen later.
        glimpsed_only = not (passage.spots or sighting.found)
        if (sighting.fixed or glimpsed_only) and not sighting.has_moved:
            return False
        clear_views = min(seen.view.score for seen in evidence) >= self._min_belief
        # In a poor picture the models' doubt of it says nothing.
        poor = all(seen.fault for seen in evidence)
        counts_anyway = sighting.has_moved and (clear_views or passage.clear_lead > 0 or poor)
        return counts_anyway or self._grader.judge.belief(evidence) >= self._min_belief


def _size_wh(box: Box) -> Floats:
    return np.subtract(box[2:], box[:2])


def _shows_more(sighting: Sighting, glimpse: View | None) -> bool:
    return glimpse is None or _size_wh(sighting.box_xyxy).prod() > _size_wh(glimpse.box_xyxy).prod()
