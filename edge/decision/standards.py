"""A packhouse's own grades for one variety, fitted to its examples on top of the bundle's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from edge.decision.fusion import softmax
from edge.decision.gallery import unit
from edge.decision.grading import with_decay
from edge.types import Floats, Mask

# With fewer ordinary good fruit than this, the bundle's own limits stay.
MIN_GOOD = 5
# A fruit passes up to so many deviations from the good ones: of decay, and of spots.
DECAY_LIMIT, SPOT_LIMIT = 2.5, 3.6
# Spots pass until the grade model thinks them likely, or its log-odds are so far over the usual.
MOST_SPOTS_UNSEEN = 4.5
# The log-odds of a lower grade at such a limit, and their rise with each further deviation.
ODDS_AT_LIMIT, ODDS_A_DEVIATION = -1.25, 2.0
# Looking unlike the good fruit adds to a sign of decay, but is too little to condemn alone.
STRANGENESS_WEIGHT, MAX_STRANGENESS = 0.45, 3.0
# Fruit that is this much stranger than the good ones is of another variety.
OTHER_VARIETY_FROM = 4.0
NEIGHBOURS = 3
# Many photos of one fruit must not narrow the standard to that fruit.
MIN_SPREADS = (0.9, 0.7, 0.4, 0.08)  # decay, spots, strangeness, blemish
MIN_LOOKS_SPREAD = 0.33
# How far examples may bend the odds: for all fruit, by looks, by signs, and for look-alikes.
FOR_ALL, BY_LOOKS, BY_SIGNS, FOR_ALIKE = 3.0, 6.0, 0.05, 4.0
# A correction is worth so many ordinary examples.
CORRECTION_WEIGHT = 6
STEPS = 150
TINY = 1e-9


@dataclass(frozen=True)
class Signs:
    """What the models make of some views, with a row for each."""

    # The chance of each grade by the bundle's own limits, and by its grade model alone.
    usual: Floats
    spots: Floats
    # The encoder's log-odds of decay, and the blemished share. Zero in a bundle without them.
    decay: Floats
    blemish: Floats
    looks: Floats

    def __len__(self) -> int:
        return len(self.usual)

    def __getitem__(self, chosen: Mask) -> Signs:
        return Signs(*(getattr(self, one.name)[chosen] for one in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Signs]) -> Signs:
        return cls(*(np.concatenate([getattr(p, one.name) for p in parts]) for one in fields(cls)))


@dataclass(frozen=True)
class Examples:
    signs: Signs
    # For each: the place of its grade among the bundle's, and the packhouse's name for it.
    ranks: Mask
    names: Mask
    # It was given as one of a batch. A corrected fruit is a hard case, and sets no limit.
    ordinary: Mask

    def __getitem__(self, chosen: Mask) -> Examples:
        labels = (self.ranks, self.names, self.ordinary)
        return Examples(self.signs[chosen], *(label[chosen] for label in labels))


class Standard:
    """Good fruit sets the limits. Examples of every grade then bend the odds near themselves."""

    def __init__(self, examples: Examples, grades: Sequence[str]) -> None:
        signs, good = examples.signs, examples.ordinary & (examples.ranks == 0)
        self._grades, self._looks = grades, unit(signs.looks)
        self._good = np.flatnonzero(good) if good.sum() >= MIN_GOOD else None
        usual = self._looks[good if good.any() else slice(None)]
        self._middle = usual.mean(axis=0)
        self._looks_spread = max(MIN_LOOKS_SPREAD, float(np.sqrt(usual.var(axis=0).sum())))
        # An example is no neighbour of itself, or the good ones would seem closer than they are.
        distances = self._distances(signs) + np.diag(np.full(len(signs), np.inf))
        scores = self._scores(signs, distances)
        self._centres, self._spreads = np.median(scores, axis=0), np.ones(len(MIN_SPREADS))
        if self._good is not None:
            self._centres, spreads = _usual_range(scores[good])
            self._spreads = np.maximum(spreads, MIN_SPREADS)
            # Spots are rare and then strong, so a batch without any says little of their limit.
            borne = min(-self._centres[1], MOST_SPOTS_UNSEEN)
            self._spreads[1] = max(self._spreads[1], borne / SPOT_LIMIT)
        deviations = (scores - self._centres) / self._spreads
        self._joint_spread = 1.0
        if self._good is not None:
            self._joint_spread = max(
                1, float(_usual_range(_decay(deviations[good])[:, None])[1][0])
            )
        self._contrasted = len(set(examples.names)) > 1
        self._features = self._features_of(signs, deviations)
        kernel = self._kernel(self._features, self._distances(signs))
        self._weights = _fitted(
            kernel,
            examples.ranks,
            self._unbent(signs, deviations),
            np.where(examples.ordinary, 1, CORRECTION_WEIGHT),
        )
        self._namers = [_Namer(kernel, examples, rank, name) for rank, name in enumerate(grades)]

    @property
    def has_limits(self) -> bool:
        return self._good is not None

    def grade(self, signs: Signs) -> tuple[Floats, list[tuple[str, ...]]]:
        """For each view the chance of each of the bundle's grades, and the name that each has."""
        distances = self._distances(signs)
        deviations = (self._scores(signs, distances) - self._centres) / self._spreads
        kernel = self._kernel(self._features_of(signs, deviations), distances)
        chances = softmax(self._unbent(signs, deviations) + kernel @ self._weights)
        return chances, list(zip(*(namer.names(kernel) for namer in self._namers), strict=True))

    def is_like(self, signs: Signs) -> bool:
        """Whether a fruit is near enough to the examples to be of their variety."""
        strangeness = self._scores(signs, self._distances(signs))[:, 2].min() - self._centres[2]
        return self._good is None or bool(strangeness < OTHER_VARIETY_FROM * self._spreads[2])

    def _distances(self, signs: Signs) -> Floats:
        """Half the square of each view's distance from each example."""
        return np.asarray(np.maximum(1 - unit(signs.looks) @ self._looks.T, 1e-3))

    def _scores(self, signs: Signs, distances: Floats) -> Floats:
        """Decay, spots, strangeness and blemish, each the higher the worse."""
        spots = np.log((signs.spots[:, 1:].sum(axis=1) + TINY) / (signs.spots[:, 0] + TINY))
        strangeness = np.zeros(len(signs))
        if self._good is not None:
            strangeness = np.log(np.sort(distances[:, self._good])[:, :NEIGHBOURS].mean(axis=1))
        return np.column_stack([signs.decay, spots, strangeness, np.sqrt(signs.blemish)])

    def _unbent(self, signs: Signs, deviations: Floats) -> Floats:
        """Each grade's logit, by the limits alone."""
        if self._good is None:
            return np.asarray(np.log(signs.usual + TINY))
        decay = _decay(deviations) / self._joint_spread - DECAY_LIMIT
        beyond = np.clip([decay, deviations[:, 1] - SPOT_LIMIT], -5, 8)
        decay_logits, spot_logits = ODDS_AT_LIMIT + ODDS_A_DEVIATION * beyond
        lower = signs.spots[:, 1:] + TINY
        lower *= (np.exp(spot_logits) / lower.sum(axis=1))[:, None]
        odds = np.column_stack([np.ones(len(signs)), lower])
        return np.asarray(np.log(with_decay(odds, decay_logits, 0) + TINY))

    def _features_of(self, signs: Signs, deviations: Floats) -> Floats:
        looks = (unit(signs.looks) - self._middle) / self._looks_spread
        parts = (np.ones((len(signs), 1)), looks, np.clip(deviations[:, [0, 1, 3]], -6, 6))
        scales = np.sqrt([FOR_ALL, BY_LOOKS, BY_SIGNS])
        return np.hstack([part * scale for part, scale in zip(parts, scales, strict=True)])

    def _kernel(self, features: Floats, distances: Floats) -> Floats:
        """How much each example has to say of each view. One grade alone shows no trend."""
        alike = FOR_ALIKE * np.exp(-4 * distances / self._looks_spread**2)
        return np.asarray(alike + self._contrasted * features @ self._features.T)


class _Namer:
    """Chooses among the names that count as one of the bundle's grades."""

    def __init__(self, kernel: Floats, examples: Examples, rank: int, usual: str) -> None:
        self._rows = np.flatnonzero(examples.ranks == rank)
        names, labels = np.unique(examples.names[self._rows], return_inverse=True)
        self._names: list[str] = names.tolist() or [usual]
        if len(names) > 1:
            own = kernel[np.ix_(self._rows, self._rows)]
            self._weights = _fitted(own, labels, np.zeros((len(labels), len(names))))

    def names(self, kernel: Floats) -> list[str]:
        if len(self._names) == 1:
            return self._names * len(kernel)
        return [self._names[one] for one in (kernel[:, self._rows] @ self._weights).argmax(axis=1)]


def _decay(deviations: Floats) -> Floats:
    strangeness = np.minimum(deviations[:, 2], MAX_STRANGENESS)
    return np.asarray(deviations[:, 0] + STRANGENESS_WEIGHT * strangeness)


def _usual_range(scores: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and deviation, without the few bad fruit that any good batch holds."""
    apart = np.abs(scores - np.median(scores, axis=0))
    kept = np.where(apart <= 5.5 * np.median(apart, axis=0), scores, np.nan)
    # A small batch understates its spread.
    return np.nanmean(kept, axis=0), np.nanstd(kept, axis=0) * np.sqrt(1 + 4 / len(scores))


def _fitted(kernel: Floats, labels: Mask, logits: Floats, worth: Floats | float = 1) -> Floats:
    """Kernel logistic regression on top of given logits, by Böhning's bound on its curvature."""
    counts = Counter(labels.tolist())
    rarity = max(counts.values()) / np.array([counts[label] for label in labels.tolist()])
    shares, truth = (
        (np.minimum(np.sqrt(rarity), 2.5) * worth)[:, None],
        np.eye(logits.shape[1])[labels],
    )
    step = np.linalg.inv(np.eye(len(labels)) + shares / 2 * kernel)
    weights = np.zeros_like(logits)
    for _ in range(STEPS):
        bend = kernel @ weights
        weights = step @ (shares * (bend / 2 + truth - softmax(logits + bend)))
    return weights


@dataclass(frozen=True)
class TaughtVariety:
    standard: Standard
    # The numbers of the lessons behind it, such as "1-3,7".
    lessons: str
    # What the bundle often calls this fruit, where no lot declares it.
    aliases: frozenset[str]
