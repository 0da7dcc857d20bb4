"""Fits temperatures and thresholds to what the models said of validation fruit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from scipy.optimize import minimize

from edge.decision.fusion import fuse
from edge.decision.gallery import Match
from edge.runtime.manifest import GalleryCalibration
from edge.types import Floats, Mask

CONFIDENCES = np.linspace(0, 0.95, 20).round(2)
GAPS = np.linspace(0, 0.95, 20).round(2)
# Fruit is unsure at these whatever the budget: one in two would be named wrongly.
LEAST_CONFIDENCE, LEAST_GAP = 0.5, 0.1
GRADE_FLOORS, USUAL_FLOOR = np.linspace(0.55, 0.95, 9).round(2), 0.7
# Of the fruit that passes with the best label, the share that may truly have the worst.
TOLERATED_WORST_SHARE = 0.02
MAX_RECHECKED_SHARE = 0.1
MAX_STAGES = 3
EXIT_GAPS = (0.3, 0.5, 0.7, 0.8, 0.9, 0.95)
TOLERATED_ACCURACY_LOSS = 0.005
# The share of known fruit that the gallery's floor may call unknown.
REFUSED_KNOWN_SHARE = 0.03
WANTED_GALLERY_ACCURACY = 0.95
LEADS = np.linspace(0.05, 0.5, 10).round(2)


def is_right(probabilities: Floats, truth: Mask) -> Mask:
    return np.asarray(truth[np.arange(len(truth)), probabilities.argmax(axis=1)])


def _top_and_gap(probabilities: Floats) -> tuple[Floats, Floats]:
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return first, first - second


def is_routed(probabilities: Floats, min_confidence: float, min_gap: float) -> Mask:
    top, gap = _top_and_gap(probabilities)
    return (top < min_confidence) | (gap < min_gap)


def fit_fusion(member_logits: Floats, truth: Mask) -> tuple[Floats, Floats]:
    """The temperatures and priors under which the fused result is likeliest."""
    members = member_logits.shape[1]

    def surprise(logs: Floats) -> float:
        fused = fuse(member_logits, np.exp(logs[:members]), np.exp(logs[members:]))
        # The pull to 1 keeps a small or faultless validation set from breeding certainty.
        pull = np.square(logs).sum() / len(truth)
        return float(-np.log((fused * truth).sum(axis=1) + 1e-9).mean() + pull)

    bounds = [(-1.5, 1.5)] * members + [(-3, 3)] * members
    best = np.exp(minimize(surprise, np.zeros(2 * members), bounds=bounds).x)
    return best[:members].round(3), (best[members:] / best[members:].sum()).round(4)


def routing_thresholds(
    probabilities: Floats, truth: Mask, budget: float, confidences: Sequence[float] = ()
) -> tuple[float, float]:
    """The confidence and gap that catch most errors while routing no more than the budget.

    Of equals, those that route most: errors which validation did not show are likeliest there.
    """
    wrong, choices = ~is_right(probabilities, truth), []
    confidences = confidences or CONFIDENCES[CONFIDENCES >= LEAST_CONFIDENCE].tolist()
    for pair in product(confidences, GAPS[GAPS >= LEAST_GAP].tolist()):
        routed = is_routed(probabilities, *pair)
        if routed.mean() <= budget:
            choices.append((int((routed & wrong).sum()), int(routed.sum()), -sum(pair), pair))
    return max(choices)[-1] if choices else (min(confidences), LEAST_GAP)


def least_safe_floor(probabilities: Floats, truth: Mask) -> float:
    """Or, where errors are too confident for any floor, the highest that sound fruit can bear."""
    rightly_best = probabilities[truth[:, 0] & (probabilities.argmax(axis=1) == 0), 0]
    bearable = np.quantile(rightly_best, MAX_RECHECKED_SHARE) if len(rightly_best) else 1
    for floor in GRADE_FLOORS[: max(1, int((bearable >= GRADE_FLOORS).sum()))]:
        passed = probabilities[:, 0] >= floor
        safe = passed.any() and truth[passed, -1].mean() <= TOLERATED_WORST_SHARE
        if safe and floor >= USUAL_FLOOR:
            break
    return float(floor)


@dataclass(frozen=True)
class Cascade:
    members: tuple[int, ...]
    exit_gaps: tuple[float, ...]
    probabilities: Floats
    mean_cost: float


def cheapest_cascade(
    logits: Floats, temperatures: Floats, priors: Floats, costs: Floats, truth: Mask
) -> Cascade:
    """The cheapest of the cascades that lose few of the fruit which all members together get right.

    Fruit that a cascade gains is not set against them: among so many tried, some gain by luck.
    """
    right = is_right(fuse(logits, temperatures, priors), truth)

    def excess_loss(cascade: Cascade) -> float:
        lost = right & ~is_right(cascade.probabilities, truth)
        return max(0, float(lost.mean()) - TOLERATED_ACCURACY_LOSS)

    by_cost, tried = np.argsort(costs).tolist(), []
    for members in (c for n in range(1, MAX_STAGES + 1) for c in combinations(by_cost, n)):
        asked = [list(members[: count + 1]) for count in range(len(members))]
        stages = [fuse(logits[:, some], temperatures[some], priors[some]) for some in asked]
        for gaps in product(EXIT_GAPS, repeat=len(members) - 1):
            tried.append(_cascade(members, gaps, stages, costs))
    return min(tried, key=lambda cascade: (excess_loss(cascade), cascade.mean_cost))


def _cascade(
    members: tuple[int, ...], gaps: tuple[float, ...], stages: list[Floats], costs: Floats
) -> Cascade:
    result, going_on = stages[0].copy(), np.ones(len(stages[0]), bool)
    cost = costs[members[0]]
    for member, exit_gap, stage in zip(members[1:], gaps, stages[1:], strict=True):
        going_on &= _top_and_gap(result)[1] < exit_gap
        result[going_on] = stage[going_on]
        cost = cost + going_on.mean() * costs[member]
    return Cascade(members, (*gaps, 0), result, float(cost))


def gallery_limits(matches: Sequence[Match], right: Mask, routed: Mask) -> GalleryCalibration:
    """The lead is set on routed fruit alone, which is the hard part that the gallery will get."""
    similarities, leads = np.array([(match.similarity, match.lead) for match in matches]).T
    floor = float(np.quantile(similarities, REFUSED_KNOWN_SHARE))
    for lead in LEADS:
        settled = routed & (similarities >= floor) & (leads >= lead)
        # Counted with one error more than was seen, so that a lucky handful proves nothing.
        if right[settled].sum() >= WANTED_GALLERY_ACCURACY * (settled.sum() + 1):
            return GalleryCalibration(floor=round(floor, 3), min_lead=float(lead))
    return GalleryCalibration(floor=round(floor, 3), min_lead=2)
