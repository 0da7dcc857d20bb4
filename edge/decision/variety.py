"""Which variety a fruit is: cheap members first, then heavy ones, then the gallery."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise
from operator import is_

import numpy as np

from edge.decision.fusion import fuse, sigmoid
from edge.decision.gallery import Match, References, joined
from edge.decision.naming import Identity, Namer
from edge.runtime.manifest import Calibration, Head, Manifest, MemberCalibration
from edge.types import UNDECLARED, Evidence, Floats, LotTerms

# A taught variety has to lead only by this. It was taught because the classifiers get it wrong.
TAUGHT_LEAD = 0.02
# To overrule a sure kind, a fruit has to lie within this share of the lesson's reach.
OVERRULING_STRETCH = 0.8
SURELY_FRUIT = 0.9


def have_outputs(models: Sequence[str], evidence: Sequence[Evidence]) -> bool:
    """Whether all these models have seen at least one of the views."""
    return any(all(name in seen.outputs for name in models) for seen in evidence)


class VarietyJudge:
    def __init__(
        self, manifest: Manifest, calibration: Calibration, references: References | None
    ) -> None:
        self._varieties, self._limits = manifest.varieties, calibration
        self._heads, self.namer = manifest.all_heads, Namer(manifest, calibration)
        self._by_kind = bool(manifest.kinds)
        self._members = [head.model for head in self._heads.variety]
        self.gallery_models = tuple(head.model for head in self._heads.gallery)
        # Only the `Teacher` changes it, and then replaces it whole.
        self.references = references
        self._last_fusion: tuple[Sequence[Evidence], Floats] = (), np.zeros(0)

    @property
    def first_models(self) -> list[str]:
        """The models that see a fruit first. Once a variety is taught, any fruit may be of it."""
        members = [stage.member for stage in self._limits.cascade[:1]] or self._members
        taught = self.references and self.references.taught
        return [*members, *(self.gallery_models if taught else ())]

    def wanted(self, evidence: Sequence[Evidence]) -> Sequence[str]:
        """The models to ask next, or none if asking more would change nothing."""
        if not have_outputs(self.first_models, evidence):
            return self.first_models
        classified, cascade = self.classified(evidence), self._limits.cascade
        for asked, next_stage in pairwise(cascade):
            if not have_outputs([next_stage.member], evidence):
                if classified.doubt or classified.gap < asked.exit_gap:
                    return [next_stage.member]
                break
        if classified.doubt and not have_outputs(self.gallery_models, evidence):
            return self.gallery_models
        return []

    def is_settled(self, evidence: Sequence[Evidence]) -> bool:
        return not self._limits.second_looks or not (
            self.wanted(evidence)
            or self.identify(evidence).doubt
            or self.fruit_probability(evidence) < SURELY_FRUIT
        )

    def identify(
        self, evidence: Sequence[Evidence], terms: LotTerms = UNDECLARED, verdict: str | None = None
    ) -> Identity:
        """`verdict` is the arbiter's."""
        probabilities = self.probabilities(evidence)
        classified = self.namer.name(probabilities, terms)
        if verdict:
            found = self._as_arbitrated(classified, probabilities, verdict)
        else:
            found = self._as_matched(classified, self._match(evidence))
        return self.namer.in_lot(found, probabilities, terms)

    def _as_matched(self, classified: Identity, match: Match | None) -> Identity:
        if match is None:
            return classified
        if match.similarity < self._limits.gallery.floor:
            return replace(classified, doubt="unknown") if classified.doubt else classified
        agreed = match.variety == classified.variety
        if classified.route == "direct" and (agreed or not match.taught):
            return classified
        sure_kind = classified.kind if self._by_kind and classified.route == "direct" else None
        kind = self.namer.kind_of(match.variety) or sure_kind or match.variety.lower()
        if sure_kind not in (None, kind) and match.stretch > OVERRULING_STRETCH:
            return classified
        figures = min(match.similarity, 1), min(match.lead, 1)
        matched = Identity(match.variety, kind, *figures, "gallery")
        if match.lead >= (TAUGHT_LEAD if match.taught else self._limits.gallery.min_lead):
            return matched
        return replace(
            matched if match.taught else classified, route="unsure", doubt="variety_unsure"
        )

    def candidates(self, evidence: Sequence[Evidence], terms: LotTerms) -> tuple[str, ...]:
        """The three likeliest, with the declared variety and any taught one that is in question."""
        declared = [terms.declared.variety] if terms.declared else []
        ranked = self.namer.candidates(self.probabilities(evidence), terms)
        return tuple(dict.fromkeys([self.identify(evidence, terms).variety, *declared, *ranked]))[
            :3
        ]

    def _as_arbitrated(self, classified: Identity, probabilities: Floats, variety: str) -> Identity:
        """The arbiter gives no figures, so they stay the classifiers' own, for its choice."""
        own = dict(zip(self._varieties, probabilities.tolist(), strict=True)).get(variety, 0)
        unnamed = variety.lower() if variety in self._varieties else classified.kind
        kind = self.namer.kind_of(variety) or unnamed
        return Identity(variety, kind, own, classified.gap, "arbiter")

    def fruit_probability(self, evidence: Sequence[Evidence]) -> float:
        """What was taught is fruit, however strange it looks to the members."""
        match = self._match(evidence) if self.references and self.references.taught else None
        if match and match.taught and match.similarity >= self._limits.gallery.floor:
            return 1
        heard = ([*chain(*(outputs_of(h, [seen]) for h in self._heads.fruit))] for seen in evidence)
        return float(sigmoid(np.array([np.mean(logits) for logits in heard if logits])).mean())

    def probabilities(self, evidence: Sequence[Evidence]) -> Floats:
        """The fusion of those members that have been asked. A decision wants it many times."""
        fused_of, fused = self._last_fusion
        if len(fused_of) != len(evidence) or not all(map(is_, fused_of, evidence)):
            fused = self._fused(evidence)
            self._last_fusion = tuple(evidence), fused
        return fused

    def _fused(self, evidence: Sequence[Evidence]) -> Floats:
        heard = [head for head in self._heads.variety if have_outputs([head.model], evidence)]
        members = [self._limits.members.get(head.model, MemberCalibration()) for head in heard]
        return fuse(
            # The mean and not the sum: views of one fruit share their errors.
            np.stack([outputs_of(head, evidence).mean(axis=0) for head in heard]),
            np.array([member.temperature for member in members]),
            np.array([member.prior for member in members]),
        )

    def embeddings(self, evidence: Sequence[Evidence]) -> Floats:
        embedded = [seen for seen in evidence if have_outputs(self.gallery_models, [seen])]
        return joined(outputs_of(head, embedded) for head in self._heads.gallery)

    def looks(self, evidence: Sequence[Evidence]) -> Floats | None:
        """The fruit's direction in the gallery, to compare it with another by."""
        if not (self.references and have_outputs(self.gallery_models, evidence)):
            return None
        return self.references.direction_of(self.embeddings(evidence))

    def classified(self, evidence: Sequence[Evidence]) -> Identity:
        return self.namer.name(self.probabilities(evidence), UNDECLARED)

    def _match(self, evidence: Sequence[Evidence]) -> Match | None:
        references = self.references
        if not (
            references and references.varieties and have_outputs(self.gallery_models, evidence)
        ):
            return None
        match = references.match(self.embeddings(evidence), self._limits.gallery.reach)
        return match if match.stretch <= 1 else None


def outputs_of(head: Head, evidence: Sequence[Evidence]) -> Floats:
    """A row for each view that the head's model has seen."""
    said = (seen.outputs.get(head.model) for seen in evidence)
    return np.array([outputs[head.output] for outputs in said if outputs])
