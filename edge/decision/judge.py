"""Turns all that was seen of a fruit into its decision."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from edge.config import DecisionConfig
from edge.decision.fusion import confidence_and_gap, fuse, route, softmax
from edge.decision.grading import attention, worst_view_grade
from edge.manifest import Manifest, MemberCalibration
from edge.types import RECHECK, Decision, Doubt, Evidence


def belief(evidence: Sequence[Evidence]) -> float:
    """How far detector and classifiers together hold that this is a fruit, from 0 to 1."""
    return float(np.mean([(seen.view.score + seen.fruit_probability) / 2 for seen in evidence]))


class Judge:
    def __init__(self, manifest: Manifest, config: DecisionConfig) -> None:
        self._manifest, self._config = manifest, config
        chosen = config.model_dump(
            include={"min_confidence", "min_gap", "min_grade_confidence"}, exclude_none=True
        )
        self.calibration = manifest.calibration.model_copy(update=chosen)
        members = [
            self.calibration.members.get(m.name, MemberCalibration()) for m in manifest.members
        ]
        self._temperatures = np.array([member.temperature for member in members])
        self._priors = np.array([member.prior for member in members])

    def decide(self, evidence: Sequence[Evidence], doubts: Iterable[Doubt] = ()) -> Decision:
        """Any doubt, given or found here, sends the fruit to recheck."""
        limits = self.calibration
        # The mean and not the sum: views of one fruit share their errors.
        logits = np.mean([seen.member_logits for seen in evidence], axis=0)
        varieties = fuse(logits, self._temperatures, self._priors)
        confidence, gap = confidence_and_gap(varieties)
        taken = route(confidence, gap, limits.min_confidence, limits.min_gap)
        grades = softmax(
            np.stack([seen.grade_logits for seen in evidence]) / limits.grade_temperature
        )
        grade = worst_view_grade(grades, self._config.lone_view_confidence)
        worst = evidence[grade.view_index]
        share, peak_xy = attention(worst.heat, worst.view, self._config.heat_threshold)
        found: dict[Doubt, bool] = {
            "no_colour": not all(seen.has_colour for seen in evidence),
            "not_fruit": bool(np.mean([seen.fruit_probability for seen in evidence]) < 0.5),
            "variety_unsure": taken == "unsure",
            "grade_unsure": grade.confidence < limits.min_grade_confidence,
        }
        all_doubts = (*doubts, *(doubt for doubt, holds in found.items() if holds))
        return Decision(
            view=worst.view,
            heat=worst.heat,
            views=len(evidence),
            variety=self._manifest.varieties[int(varieties.argmax())],
            confidence=confidence,
            gap=gap,
            route=taken,
            grade=self._manifest.grades[grade.rank],
            grade_confidence=grade.confidence,
            attention=share,
            attention_peak_xy=peak_xy,
            outlet=RECHECK if all_doubts else self._manifest.grades[grade.rank],
            doubts=all_doubts,
        )
