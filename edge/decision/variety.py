"""Which variety a fruit is: cheap members first, then heavy ones, then the gallery."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from edge.decision.fusion import confidence_and_gap, fuse, route, sigmoid
from edge.decision.gallery import Match, References, joined
from edge.manifest import Calibration, Manifest, MemberCalibration
from edge.types import Doubt, Evidence, Floats, Route

# A taught variety has to lead only by this. It was taught because the classifiers get it wrong.
TAUGHT_LEAD = 0.02
SURELY_FRUIT = 0.9


@dataclass(frozen=True)
class Identity:
    variety: str
    confidence: float
    gap: float
    route: Route
    doubt: Doubt | None = None


def have_spoken(models: Sequence[str], evidence: Sequence[Evidence]) -> bool:
    """Of at least one view."""
    return any(all(name in seen.outputs for name in models) for seen in evidence)


class VarietyJudge:
    def __init__(
        self, manifest: Manifest, calibration: Calibration, references: References | None
    ) -> None:
        self._varieties, self._limits = manifest.varieties, calibration
        self._members = [member.name for member in manifest.members]
        self.gallery_models = manifest.gallery.models if manifest.gallery else ()
        # Replaced whole, from another thread, when a variety is taught.
        self.references = references

    @property
    def first_models(self) -> list[str]:
        """Those that see every view. Once a variety is taught, any fruit may be of it."""
        members = [stage.member for stage in self._limits.cascade[:1]] or self._members
        taught = self.references and self.references.taught
        return [*members, *(self.gallery_models if taught else ())]

    def wanted(self, evidence: Sequence[Evidence]) -> Sequence[str]:
        """The models to ask next, or none if asking more would change nothing."""
        if not have_spoken(self.first_models, evidence):
            return self.first_models
        classified, cascade = self.classified(evidence), self._limits.cascade
        for asked, next_stage in pairwise(cascade):
            if not have_spoken([next_stage.member], evidence):
                if classified.doubt or classified.gap < asked.exit_gap:
                    return [next_stage.member]
                break
        if classified.doubt and not have_spoken(self.gallery_models, evidence):
            return self.gallery_models
        return []

    def is_settled(self, evidence: Sequence[Evidence]) -> bool:
        return not (
            self.wanted(evidence)
            or self.identify(evidence).doubt
            or self.fruit_probability(evidence) < SURELY_FRUIT
        )

    def identify(self, evidence: Sequence[Evidence]) -> Identity:
        classified, match = self.classified(evidence), self._match(evidence)
        if match is None:
            return classified
        if match.similarity < self._limits.gallery.floor:
            return replace(classified, doubt="unknown") if classified.doubt else classified
        agreed = match.variety == classified.variety
        if not classified.doubt and (agreed or not match.taught):
            return classified
        matched = Identity(match.variety, min(match.similarity, 1), min(match.lead, 1), "gallery")
        if match.lead >= (TAUGHT_LEAD if match.taught else self._limits.gallery.min_lead):
            return matched
        return replace(
            matched if match.taught else classified, route="unsure", doubt="variety_unsure"
        )

    def candidates(self, evidence: Sequence[Evidence]) -> tuple[str, ...]:
        """The three likeliest, with a taught variety among them if it is in question."""
        ranked = (self._varieties[index] for index in np.argsort(-self.probabilities(evidence)))
        return tuple(dict.fromkeys([self.identify(evidence).variety, *ranked]))[:3]

    def as_arbitrated(self, evidence: Sequence[Evidence], variety: str) -> Identity:
        """The arbiter gives no figures, so they stay the classifiers' own, for its choice."""
        probabilities = self.probabilities(evidence)
        own = dict(zip(self._varieties, probabilities.tolist(), strict=True)).get(variety, 0)
        return Identity(variety, own, confidence_and_gap(probabilities)[1], "arbiter")

    def fruit_probability(self, evidence: Sequence[Evidence]) -> float:
        """What was taught is fruit, however strange it looks to the members."""
        match = self._match(evidence) if self.references and self.references.taught else None
        if match and match.taught and match.similarity >= self._limits.gallery.floor:
            return 1
        heard = [[seen.outputs[n] for n in self._members if n in seen.outputs] for seen in evidence]
        logits = [sum(one["fruit_logit"] for one in said) / len(said) for said in heard if said]
        return float(sigmoid(np.array(logits)).mean())

    def probabilities(self, evidence: Sequence[Evidence]) -> Floats:
        """The fusion of those members that have been asked."""
        heard = self._heard(evidence)
        members = [self._limits.members.get(name, MemberCalibration()) for name in heard]
        return fuse(
            # The mean and not the sum: views of one fruit share their errors.
            np.stack([_stack(evidence, name, "logits").mean(axis=0) for name in heard]),
            np.array([member.temperature for member in members]),
            np.array([member.prior for member in members]),
        )

    def embeddings(self, evidence: Sequence[Evidence]) -> Floats:
        embedded = [seen for seen in evidence if have_spoken(self.gallery_models, [seen])]
        return joined(_stack(embedded, name, "embedding") for name in self.gallery_models)

    def _heard(self, evidence: Sequence[Evidence]) -> list[str]:
        return [name for name in self._members if have_spoken([name], evidence)]

    def classified(self, evidence: Sequence[Evidence]) -> Identity:
        probabilities = self.probabilities(evidence)
        confidence, gap = confidence_and_gap(probabilities)
        taken = route(confidence, gap, self._limits.min_confidence, self._limits.min_gap)
        variety = self._varieties[int(probabilities.argmax())]
        return Identity(
            variety, confidence, gap, taken, None if taken == "direct" else "variety_unsure"
        )

    def _match(self, evidence: Sequence[Evidence]) -> Match | None:
        references = self.references
        if not references or not have_spoken(self.gallery_models, evidence):
            return None
        return references.match(self.embeddings(evidence))


def _stack(evidence: Sequence[Evidence], model: str, output: str) -> Floats:
    return np.array([seen.outputs[model][output] for seen in evidence if model in seen.outputs])
