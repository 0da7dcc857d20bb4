"""From the probabilities of a bundle's varieties to the name that a fruit gets in its lot."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from edge.decision.fusion import confidence_and_gap, route
from edge.kinds import kind_of, near_relatives, plain_variety
from edge.runtime.manifest import Calibration, Manifest
from edge.types import Declared, Doubt, Floats, LotTerms, Mask, Route


@dataclass(frozen=True)
class Identity:
    variety: str
    kind: str
    confidence: float
    gap: float
    route: Route
    doubt: Doubt | None = None


class Namer:
    """A bundle that lists its kinds is routed on kinds, and any other on its varieties."""

    def __init__(self, manifest: Manifest, calibration: Calibration) -> None:
        self._varieties, self._limits = manifest.varieties, calibration
        self._listed_kinds = tuple(manifest.kinds)
        listed = {name: kind for kind, about in manifest.kinds.items() for name in about.varieties}
        self._kinds = {name: listed.get(name) or kind_of(name) for name in manifest.varieties}
        self._members = np.array([self.of_kinds([kind]) for kind in self._listed_kinds])
        self._with_trait = frozenset(name for trait in manifest.traits for name in trait.varieties)
        self._standing = cache(self._standing_of)

    def kind_of(self, variety: str) -> str | None:
        return self._kinds.get(variety) or kind_of(variety)

    def of_kinds(self, kinds: Iterable[str]) -> Mask:
        """Which of the bundle's varieties are of these kinds."""
        wanted = set(kinds)
        return np.array([kind in wanted for kind in self._kinds.values()])

    def name(self, probabilities: Floats, terms: LotTerms) -> Identity:
        """The fruit's name as the models see it, before any declaration."""
        if not self._listed_kinds:
            variety = self._varieties[int(probabilities.argmax())]
            return self._routed(variety, self.kind_of(variety) or variety.lower(), probabilities)
        by_kind = self._members @ probabilities
        kind = self._listed_kinds[int(by_kind.argmax())]
        found = self._routed(plain_variety(kind), kind, by_kind)
        likeliest = int((probabilities * self._members[by_kind.argmax()]).argmax())
        if not found.doubt and probabilities[likeliest] >= self._limits.min_variety_confidence:
            confidence = float(probabilities[likeliest])
            found = replace(found, variety=self._varieties[likeliest], confidence=confidence)
        of_family = probabilities @ self.of_kinds(near_relatives(kind))
        if (floor := self._limits.min_guess_confidence) is not None and of_family >= floor:
            found = replace(found, route="guess", doubt=None) if found.doubt else found
        return self._doubted_if_it_matters(found, probabilities, terms)

    def in_lot(self, found: Identity, probabilities: Floats, terms: LotTerms) -> Identity:
        """Fruit that fits the declaration takes its name. Any other is foreign."""
        if not (declared := terms.declared):
            return found
        own, relatives = self._standing(declared)
        own_share, related_share = float(probabilities @ own), float(probabilities @ relatives)
        limits, other_share = self._limits, max(0, 1 - own_share - related_share)
        if found.route == "arbiter" or (found.route == "gallery" and self.kind_of(found.variety)):
            fits = found.variety == declared.variety or self._is_related(found.kind, declared)
        else:
            against = other_share / limits.foreign_odds + related_share / limits.relative_odds
            fits = found.variety == declared.variety or own_share >= against
        if not fits:
            return replace(found, route=_given_up(found.route), doubt="foreign")
        kind = declared.kind or found.kind
        if found.route in ("gallery", "arbiter"):
            finer = found.kind == kind and declared.variety == plain_variety(kind)
            return replace(found, variety=found.variety if finer else declared.variety, kind=kind)
        share = min(1, own_share + related_share)
        named = Identity(declared.variety, kind, share, max(0, 2 * share - 1), "direct")
        if declared.variety != plain_variety(kind):
            return named
        within = probabilities * own / max(own_share, 1e-12)
        likeliest = self._varieties[int(within.argmax())]
        if likeliest in self._mattering(terms) and within.max() >= limits.min_variety_confidence:
            named = replace(named, variety=likeliest)
        return self._doubted_if_it_matters(named, within, terms)

    def candidates(self, probabilities: Floats, terms: LotTerms) -> list[str]:
        """The likeliest first. Varieties that do not matter stand under their kind's name."""
        shares: dict[str, float] = {}
        for (variety, kind), share in zip(self._kinds.items(), probabilities.tolist(), strict=True):
            apart = not self._listed_kinds or variety in self._mattering(terms)
            name = variety if apart or not kind else plain_variety(kind)
            shares[name] = shares.get(name, 0) + share
        return sorted(shares, key=shares.__getitem__, reverse=True)

    def _routed(self, variety: str, kind: str, probabilities: Floats) -> Identity:
        confidence, gap = confidence_and_gap(probabilities)
        taken = route(confidence, gap, self._limits.min_confidence, self._limits.min_gap)
        doubt: Doubt | None = None if taken == "direct" else "variety_unsure"
        return Identity(variety, kind, confidence, gap, taken, doubt)

    def _mattering(self, terms: LotTerms) -> frozenset[str]:
        return terms.sorted_by | self._with_trait

    def _doubted_if_it_matters(
        self, found: Identity, probabilities: Floats, terms: LotTerms
    ) -> Identity:
        """A doubt matters if another of the fruit's likely names would be sorted otherwise."""
        if not (mattering := self._mattering(terms)):
            return found

        def treated_as(variety: str, kind: str | None) -> frozenset[str]:
            return mattering & {variety, plain_variety(kind or "")}

        given = treated_as(found.variety, found.kind)
        alike = [treated_as(variety, kind) == given for variety, kind in self._kinds.items()]
        if probabilities @ alike >= self._limits.min_confidence:
            return found
        return replace(found, route="unsure", doubt="variety_unsure")

    def _is_related(self, kind: str, declared: Declared) -> bool:
        return declared.kind is not None and kind in near_relatives(declared.kind)

    def _standing_of(self, declared: Declared) -> tuple[Mask, Mask]:
        """Which of the bundle's varieties are the declared fruit, and which its near relatives."""
        family = self.of_kinds(near_relatives(declared.kind) if declared.kind else ())
        plain = plain_variety(declared.kind or "")
        if declared.variety in self._varieties and declared.variety != plain:
            own = np.isin(self._varieties, [declared.variety, plain])
        elif declared.kind:
            # A packhouse's own names may be of any kind.
            own = np.array([kind in (declared.kind, None) for kind in self._kinds.values()])
        else:
            own = np.zeros(len(self._varieties), bool)
        return own, family & ~own


def _given_up(taken: Route) -> Route:
    """In a declared lot a guess is a doubt that matters, so the arbiter may be asked."""
    return "unsure" if taken == "guess" else taken
