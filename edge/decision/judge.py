"""Turns all that was seen of a fruit into its decision."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from edge.decision.fusion import softmax
from edge.decision.gallery import References
from edge.decision.grading import attention, heat_map, with_decay, worst_view_grades
from edge.decision.measuring import shares_of
from edge.decision.naming import Identity
from edge.decision.standards import Signs, TaughtVariety
from edge.decision.variety import VarietyJudge, have_outputs, outputs_of
from edge.kinds import kind_of, plain_variety
from edge.runtime.manifest import Head, HeadCalibration, Manifest, Trait
from edge.settings.config import Config
from edge.types import (
    RECHECK,
    UNDECLARED,
    Decision,
    Doubt,
    Evidence,
    Floats,
    LotTerms,
    Reading,
    TraitKind,
)

UNSURE_OF: dict[TraitKind, Doubt] = {"ripeness": "ripeness_unsure", "damage": "damage_unsure"}
# How much of what the detector's score lacks is made up for a kind that it scores low.
FAINT_CREDIT = 0.7
# On the odds of being a fruit. A collapsed one looks like a sponge, and is better rechecked.
BENEFIT_OF_DOUBT = 7


class Judge:
    def __init__(
        self, manifest: Manifest, config: Config, references: References | None = None
    ) -> None:
        self._manifest, self._config = manifest, config.decision
        chosen = config.decision.model_dump(
            include={"min_confidence", "min_gap"}, exclude_none=True
        )
        if chosen:
            # Whoever sets a threshold wants the fruit under it rechecked.
            chosen["min_guess_confidence"] = None
        names = [manifest.grader.name, *(trait.model.name for trait in manifest.traits)]
        heads = {name: manifest.calibration.heads.get(name, HeadCalibration()) for name in names}
        if (floor := config.decision.min_grade_confidence) is not None:
            heads[names[0]] = heads[names[0]].model_copy(update={"min_confidence": floor})
        self.calibration = manifest.calibration.model_copy(update=chosen | {"heads": heads})
        self.min_grade_confidence = heads[names[0]].min_confidence
        self.lone_view_confidence = config.decision.lone_view_confidence
        self.varieties = VarietyJudge(manifest, self.calibration, references)
        self._decay, kinds = manifest.all_heads.decay, manifest.kinds.items()
        self._smooth = self.varieties.namer.of_kinds(name for name, kind in kinds if kind.smooth)
        self._faint = self.varieties.namer.of_kinds(name for name, kind in kinds if kind.faint)
        self._of_every_view = [model.name for model in (manifest.grader, manifest.skin) if model]
        # Only the `Teacher` changes it, and then replaces it whole.
        self.taught: Mapping[str, TaughtVariety] = {}

    @property
    def first_models(self) -> list[str]:
        decay = [self._decay.model] if self._decay else []
        return [*self.varieties.first_models, *decay, *self._of_every_view]

    def later_models(self, evidence: Sequence[Evidence]) -> list[str]:
        """The models for a further view. A defect may show on one side, but a variety on all."""
        settled = self.varieties.is_settled(evidence)
        return self._of_every_view if settled else self.first_models

    def wanted(self, evidence: Sequence[Evidence]) -> Sequence[str]:
        """The models that have yet to see this fruit. Traits wait for its variety."""
        if further := self.varieties.wanted(evidence):
            return further
        if not self._manifest.traits:
            return []
        names = self.trait_models(self.varieties.identify(evidence).variety)
        return [name for name in names if not have_outputs([name], evidence)]

    def trait_models(self, variety: str) -> list[str]:
        return [trait.model.name for trait in self._traits_of(variety)]

    def belief(self, evidence: Sequence[Evidence]) -> float:
        """How far detector and classifiers together hold that this is a fruit, from 0 to 1."""
        score = float(np.mean([seen.view.score for seen in evidence]))
        fruit = self.varieties.fruit_probability(evidence)
        if self._manifest.kinds:
            faint = float(self.varieties.probabilities(evidence) @ self._faint)
            score += (1 - score) * FAINT_CREDIT * faint
            fruit = BENEFIT_OF_DOUBT * fruit / (BENEFIT_OF_DOUBT * fruit + 1 - fruit)
        return (score + fruit) / 2

    def decide(
        self,
        evidence: Sequence[Evidence],
        doubts: Iterable[Doubt] = (),
        terms: LotTerms = UNDECLARED,
        verdict: str | None = None,
    ) -> Decision:
        """Any doubt, given or found, sends the fruit to recheck. `verdict` is the arbiter's."""
        identity, grades = self.varieties.identify(evidence, terms, verdict), self._manifest.grades
        chances, names, lessons = self._chances(evidence, identity, terms)
        graded = worst_view_grades(chances[None], self.lone_view_confidence, terms.strictness)
        rank, confidence, worst_view = graded.rank[0], graded.confidence[0], graded.view_index[0]
        worst, floor = evidence[worst_view], terms.min_grade_confidence
        heat = heat_map(worst.outputs[self._manifest.grader.name]["heat"], worst.skin)
        share, peak_xy = attention(heat, worst.view, self._config.heat_threshold)
        readings = {
            trait.kind: self._reading(trait, evidence)
            for trait in self._traits_of(identity.variety)
            if have_outputs([trait.model.name], evidence)
        }
        found: dict[Doubt | None, bool] = {
            "no_colour": not all(seen.has_colour for seen in evidence),
            "poor_picture": any(seen.fault for seen in evidence),
            "not_fruit": self.varieties.fruit_probability(evidence) < 0.5,
            identity.doubt: True,
            "grade_unsure": confidence < (self.min_grade_confidence if floor is None else floor),
        } | {UNSURE_OF[kind]: not reading.sure for kind, reading in readings.items()}
        all_doubts = (*doubts, *(doubt for doubt, holds in found.items() if doubt and holds))
        damaged = "damage" in readings and readings["damage"].rank > 0
        counted_as = grades[-1 if damaged else rank]
        own_names = names[worst_view] if names and not damaged else grades
        return Decision(
            view=worst.view,
            heat=heat,
            views=len(evidence),
            variety=identity.variety,
            kind=identity.kind,
            confidence=identity.confidence,
            gap=identity.gap,
            route=identity.route,
            grade=own_names[rank],
            grade_confidence=float(confidence),
            traits=readings,
            attention=share,
            attention_peak_xy=peak_xy,
            counted_as=counted_as,
            damaged=damaged,
            worst=counted_as == grades[-1],
            outlet=RECHECK if all_doubts else counted_as if damaged else own_names[rank],
            doubts=all_doubts,
            grade_chances=chances,
            grade_names=None if own_names == grades else own_names,
            lessons=lessons,
            measures=shares_of(evidence),
        )

    def signs(self, evidence: Sequence[Evidence]) -> Signs:
        """What a taught standard goes by. The first member has seen at least one of the views."""
        looks = outputs_of(Head(model=self.varieties.first_models[0], output="embedding"), evidence)
        decay = outputs_of(self._decay, evidence).max() if self._decay else 0
        skins = (seen.skin for seen in evidence)
        return Signs(
            self._grades(evidence),
            self.probabilities(self._manifest.grader.name, evidence),
            np.full(len(evidence), decay, float),
            np.array([skin.blemish_px2 / skin.seen_px2 if skin else 0 for skin in skins]),
            np.tile(looks.mean(axis=0), (len(evidence), 1)),
        )

    def probabilities(self, head: str, evidence: Sequence[Evidence]) -> Floats:
        """A row for each view."""
        logits = np.stack([seen.outputs[head]["logits"] for seen in evidence])
        return softmax(logits / self.calibration.heads[head].temperature)

    def _chances(
        self, evidence: Sequence[Evidence], identity: Identity, terms: LotTerms
    ) -> tuple[Floats, list[tuple[str, ...]] | None, str | None]:
        """Each view's chances. If its variety was taught, also its grades' names and the lessons.

        The chances are rounded as a record keeps them, so that a replay decides alike.
        """
        if not (taught := self.taught):
            return self._grades(evidence).astype(np.float32), None, None
        signs = self.signs(evidence)
        named = (taught.get(name) for name in (identity.variety, plain_variety(identity.kind)))
        fitting = [one for one in named if one] + [
            one
            for one in (() if terms.declared else taught.values())
            if identity.variety in one.aliases and one.standard.is_like(signs)
        ]
        # A few corrections under another name must not displace a standard.
        if not (own := max(fitting, key=lambda one: one.standard.has_limits, default=None)):
            return signs.usual.astype(np.float32), None, None
        chances, names = own.standard.grade(signs)
        return chances.astype(np.float32), names, own.lessons

    def _grades(self, evidence: Sequence[Evidence]) -> Floats:
        """Each view's probabilities, with what any view showed of decay."""
        by_view = self.probabilities(self._manifest.grader.name, evidence)
        if not self._decay:
            return by_view
        rough = float(self.varieties.probabilities(evidence) @ ~self._smooth)
        decay_logit = float(outputs_of(self._decay, evidence).max())
        return with_decay(by_view, decay_logit, rough * self.calibration.rough_lenience)

    def _traits_of(self, variety: str) -> list[Trait]:
        """One for ripeness and one for damage. Its own, or its kind's, before one for all."""
        names = {variety, plain_variety(kind_of(variety) or "")}
        general = {t.kind: t for t in self._manifest.traits if not t.varieties}
        special = {t.kind: t for t in self._manifest.traits if names & set(t.varieties)}
        return list((general | special).values())

    def _reading(self, trait: Trait, evidence: Sequence[Evidence]) -> Reading:
        """Damage may show on one side only. Ripeness is the whole fruit's."""
        by_view = self.probabilities(trait.model.name, evidence)
        if trait.kind == "ripeness":
            by_view = by_view.mean(axis=0, keepdims=True)
        found = worst_view_grades(by_view[None], self.lone_view_confidence)
        rank, confidence = int(found.rank[0]), float(found.confidence[0])
        sure = confidence >= self.calibration.heads[trait.model.name].min_confidence
        return Reading(trait.labels[rank], rank, confidence, sure)
