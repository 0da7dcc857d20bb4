"""Turns what was measured into a size, a class and an outlet: on the belt, and in a replay."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from edge.errors import ConfigError
from edge.kinds import plain_variety
from edge.recipes import Recipe, Rule
from edge.types import RECHECK, Decision, Measured, Sorting

LABELLED = ("variety", "grade", "ripeness", "damage")


def size_code(recipe: Recipe, diameter_mm: float | None) -> str | None:
    """Where codes overlap, the one in which the fruit lies deepest."""
    depths = {
        code: depth
        for code, (least, most) in recipe.sizes.items()
        if diameter_mm is not None and (depth := min(diameter_mm - least, most - diameter_mm)) >= 0
    }
    return max(depths, key=depths.__getitem__, default=None)


def sort(recipe: Recipe, fruit: Measured) -> Sorting:
    """Sorts by the first rule that fits. No rule can keep doubted fruit from recheck."""
    size = size_code(recipe, fruit.diameter_mm)
    for rule in () if fruit.doubted else recipe.rules:
        if not _labels_fit(rule, fruit):
            continue
        if rule.needs_size and fruit.diameter_mm is None:
            return Sorting(RECHECK, None, None, size_unknown=True)
        from_mm, below_mm, diameter_mm = rule.from_mm or 0, rule.below_mm, fruit.diameter_mm or 0
        small_enough = below_mm is None or diameter_mm < below_mm
        if from_mm <= diameter_mm and small_enough and (not rule.size or size in rule.size):
            return Sorting(rule.outlet, rule.packed_class, size)
    return Sorting(RECHECK if fruit.doubted else fruit.counted_as, None, size)


def _labels_fit(rule: Rule, fruit: Measured) -> bool:
    """Damaged fruit counts as of the worst grade, unless the rule itself speaks of damage."""
    of_kind = plain_variety(fruit.kind or "")
    labels = (
        of_kind if of_kind in rule.variety else fruit.variety,
        fruit.grade if rule.damage else fruit.counted_as,
        fruit.ripeness,
        fruit.damage,
    )
    wanted = (getattr(rule, measure) for measure in LABELLED)
    return all(not some or label in some for label, some in zip(labels, wanted, strict=True))


def sorted_by(recipe: Recipe, decision: Decision, diameter_mm: float | None = None) -> Decision:
    decision = replace(decision, diameter_mm=diameter_mm)
    sorting = sort(recipe, decision.measured)
    return replace(
        decision,
        outlet=sorting.outlet,
        packed_class=sorting.packed_class,
        size=sorting.size,
        doubts=("size_unknown",) if sorting.size_unknown else decision.doubts,
    )


def refuse_unknown_labels(recipe: Recipe, known: Mapping[str, Collection[str]]) -> None:
    """A misspelt rule would never fit, and its fruit would pass."""
    for number, rule in enumerate(recipe.rules, start=1):
        for measure in LABELLED:
            choices = known.get(measure, ())
            if unknown := [label for label in getattr(rule, measure) if label not in choices]:
                knows = f"knows {', '.join(sorted(choices))}" if choices else "has no model for it"
                raise ConfigError(
                    f"Rule {number} of the recipe {recipe.name} names the {measure} "
                    f"'{unknown[0]}', but the bundle {knows}."
                )
