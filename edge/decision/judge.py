"""Turns all that was seen of a fruit into its decision."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from edge.config import Config
from edge.decision.fusion import softmax
from edge.decision.gallery import References
from edge.decision.grading import attention, worst_view_grade
from edge.decision.variety import VarietyJudge, have_spoken
from edge.manifest import HeadCalibration, Manifest, Trait
from edge.types import RECHECK, Decision, Doubt, Evidence, Floats, Reading, TraitKind

UNSURE_OF: dict[TraitKind, Doubt] = {"ripeness": "ripeness_unsure", "damage": "damage_unsure"}


class Judge:
    def __init__(
        self, manifest: Manifest, config: Config, references: References | None = None
    ) -> None:
        self._manifest, self._config = manifest, config.decision
        chosen = config.decision.model_dump(
            include={"min_confidence", "min_gap"}, exclude_none=True
        )
        names = [manifest.grader.name, *(trait.model.name for trait in manifest.traits)]
        heads = {name: manifest.calibration.heads.get(name, HeadCalibration()) for name in names}
        if (floor := config.decision.min_grade_confidence) is not None:
            heads[names[0]] = heads[names[0]].model_copy(update={"min_confidence": floor})
        self.calibration = manifest.calibration.model_copy(update=chosen | {"heads": heads})
        self.varieties = VarietyJudge(manifest, self.calibration, references)

    @property
    def first_models(self) -> list[str]:
        return [*self.varieties.first_models, self._manifest.grader.name]

    def later_models(self, evidence: Sequence[Evidence]) -> list[str]:
        """For a further view. A defect may show on any side, but a variety shows on all."""
        settled = self.varieties.is_settled(evidence)
        return [self._manifest.grader.name] if settled else self.first_models

    def wanted(self, evidence: Sequence[Evidence]) -> Sequence[str]:
        """The models that have yet to see this fruit. Traits wait for its variety."""
        if further := self.varieties.wanted(evidence):
            return further
        if not self._manifest.traits:
            return []
        names = self.trait_models(self.varieties.identify(evidence).variety)
        return [name for name in names if not have_spoken([name], evidence)]

    def trait_models(self, variety: str) -> list[str]:
        return [trait.model.name for trait in self._traits_of(variety)]

    def belief(self, evidence: Sequence[Evidence]) -> float:
        """How far detector and classifiers together hold that this is a fruit, from 0 to 1."""
        score = float(np.mean([seen.view.score for seen in evidence]))
        return (score + self.varieties.fruit_probability(evidence)) / 2

    def decide(
        self, evidence: Sequence[Evidence], doubts: Iterable[Doubt] = (), verdict: str | None = None
    ) -> Decision:
        """Any doubt, given or found, sends the fruit to recheck. `verdict` is the arbiter's."""
        identity, grader = self.varieties.identify(evidence), self._manifest.grader.name
        if verdict:
            identity = self.varieties.as_arbitrated(evidence, verdict)
        grade = worst_view_grade(
            self.probabilities(grader, evidence), self._config.lone_view_confidence
        )
        worst = evidence[grade.view_index]
        heat = worst.outputs[grader]["heat"]
        heat = heat.reshape(math.isqrt(len(heat)), -1)
        share, peak_xy = attention(heat, worst.view, self._config.heat_threshold)
        readings = {
            trait.kind: self._reading(trait, evidence)
            for trait in self._traits_of(identity.variety)
            if have_spoken([trait.model.name], evidence)
        }
        found: dict[Doubt | None, bool] = {
            "no_colour": not all(seen.has_colour for seen in evidence),
            "not_fruit": self.varieties.fruit_probability(evidence) < 0.5,
            identity.doubt: True,
            "grade_unsure": grade.confidence < self.calibration.heads[grader].min_confidence,
        } | {UNSURE_OF[kind]: not reading.sure for kind, reading in readings.items()}
        all_doubts = (*doubts, *(doubt for doubt, holds in found.items() if doubt and holds))
        damaged = "damage" in readings and readings["damage"].rank > 0
        counted_as = self._manifest.grades[-1 if damaged else grade.rank]
        return Decision(
            view=worst.view,
            heat=heat,
            views=len(evidence),
            variety=identity.variety,
            confidence=identity.confidence,
            gap=identity.gap,
            route=identity.route,
            grade=self._manifest.grades[grade.rank],
            grade_confidence=grade.confidence,
            traits=readings,
            attention=share,
            attention_peak_xy=peak_xy,
            counted_as=counted_as,
            outlet=RECHECK if all_doubts else counted_as,
            doubts=all_doubts,
        )

    def probabilities(self, head: str, evidence: Sequence[Evidence]) -> Floats:
        """A row for each view."""
        logits = np.stack([seen.outputs[head]["logits"] for seen in evidence])
        return softmax(logits / self.calibration.heads[head].temperature)

    def _traits_of(self, variety: str) -> list[Trait]:
        """One of each kind. A model for this variety stands before one for all."""
        general = {t.kind: t for t in self._manifest.traits if not t.varieties}
        special = {t.kind: t for t in self._manifest.traits if variety in t.varieties}
        return list((general | special).values())

    def _reading(self, trait: Trait, evidence: Sequence[Evidence]) -> Reading:
        """Damage may show on one side only. Ripeness is the whole fruit's."""
        by_view = self.probabilities(trait.model.name, evidence)
        if trait.kind == "ripeness":
            by_view = by_view.mean(axis=0, keepdims=True)
        found = worst_view_grade(by_view, self._config.lone_view_confidence)
        sure = found.confidence >= self.calibration.heads[trait.model.name].min_confidence
        return Reading(trait.labels[found.rank], found.rank, found.confidence, sure)
