"""Tries a new lesson on fruit that is held out from it, before it is taken up."""

from __future__ import annotations

import numpy as np

from edge.decision.grading import worst_view_grades
from edge.decision.judge import Judge
from edge.decision.standards import MIN_GOOD, Examples, Standard
from edge.store.lessons import Effect, Errors
from edge.types import Floats, Mask

FOLDS = 5
# Any limit that is drawn close round good fruit keeps back a few of them. To catch bad fruit,
# more is borne.
USUAL_LOSS, LOSS_FOR_A_GAIN = 0.12, 0.25
# A change by less than these shares, or by one fruit, may be chance.
MORE_GOOD_LOST, MORE_BAD_PASSED = 0.05, 0.02


def held_out_chances(examples: Examples, taught: Mask, folds: Mask, grades: list[str]) -> Floats:
    """Each example's chances, by a standard from those `taught` that are not in its fold."""
    chances = examples.signs.usual.copy()
    for fold in np.unique(folds):
        if (others := taught & (folds != fold)).any():
            standard = Standard(examples[others], grades)
            chances[folds == fold] = standard.grade(examples.signs[folds == fold])[0]
    return chances


def try_lesson(
    examples: Examples, is_new: Mask, folds: Mask, grades: list[str], judge: Judge
) -> tuple[Effect, str | None]:
    """The lesson's effect on its own fruit and on that of earlier lessons, and any harm in it."""
    good = examples.ranks == 0

    def errors_with(taught: Mask) -> Errors:
        chances = held_out_chances(examples, taught, folds, grades)
        found = worst_view_grades(chances[:, None], judge.lone_view_confidence)
        sure, best = found.confidence >= judge.min_grade_confidence, found.rank == 0
        return Errors(
            bad_passed=int((~good & sure & best).sum()),
            good_refused=int((good & sure & ~best).sum()),
            good_rechecked=int((good & ~sure).sum()),
            bad_rechecked=int((~good & ~sure).sum()),
        )

    before, after = errors_with(~is_new), errors_with(np.ones(len(good), bool))
    effect = Effect(good=int(good.sum()), bad=int((~good).sum()), before=before, after=after)
    return effect, _harm(effect) or _suspicion(examples[is_new])


def _harm(effect: Effect) -> str | None:
    before, after = effect.before, effect.after
    if after.bad_passed > before.bad_passed + max(1, MORE_BAD_PASSED * effect.bad):
        return "More bad fruit would pass."
    lost_before, lost_after = (one.good_refused + one.good_rechecked for one in (before, after))
    loss = LOSS_FOR_A_GAIN if after.bad_passed < before.bad_passed else USUAL_LOSS
    borne = max(lost_before + max(1, MORE_GOOD_LOST * effect.good), loss * effect.good)
    return "More good fruit would be kept back." if lost_after > borne else None


def _suspicion(lesson: Examples) -> str | None:
    """Bad fruit that is taught as good does harm that no held-out good fruit can show."""
    batch = len(lesson.ranks) >= MIN_GOOD and not lesson.ranks.any()
    decayed = batch and (lesson.signs.decay > 1).mean() > 0.5
    return "Most of these fruit look decayed, and such fruit would pass." if decayed else None
