"""Turns what was measured into a size, a class and an outlet: for one fruit, or a lot at once."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from edge.errors import ConfigError
from edge.kinds import plain_variety, same_name
from edge.recipes import Limits, Recipe, Rule
from edge.types import MEASURES, RECHECK, SIZED_MEASURES, Decision, Floats, Mask, Table

LABELLED = ("variety", "grade", "ripeness", "damage")
# The doubts that a recipe gives rise to, and another one may not.
RECIPE_DOUBTS = ("size_unknown", "not_measured", "too_little_seen")
# From this share of the skin, a mark is named in the reason for a cull.
NAMED_SHARE = 0.02


@dataclass(frozen=True)
class Sortings:
    """A place for each fruit in each, with None where it has none."""

    outlet: Mask
    packed_class: Mask
    size: Mask
    # Why it is not packed, unless it goes to recheck.
    cull: Mask
    # The doubt, where it lacks a measure that a rule needs, or too little of it was seen.
    unmeasured: Mask


def sort(recipe: Recipe, fruit: Table, lot_variety: str | None = None) -> Sortings:
    """Sorts by the first rule that fits. No rule can keep doubted fruit from recheck.

    `fruit` has a record's labels and measures, and the flags `doubted`, `damaged` and `worst`.
    """
    unsorted, size = ~fruit["doubted"], _size_codes(recipe, fruit["diameter_mm"])
    outlet = np.where(fruit["damaged"], fruit["counted_as"], fruit["grade"])
    packed_class, cull, unmeasured, missed = (np.full(len(size), None) for _ in range(4))
    by_grade = _grade_words(fruit)
    for rule in recipe.rules:
        if rule.lot_variety and not any(same_name(n, lot_variety or "") for n in rule.lot_variety):
            continue
        fits, lacking = unsorted.copy(), np.full(len(size), None)
        for holds, words in _labels_tried(rule, fruit, by_grade):
            missed = np.where(fits & ~holds & bool(rule.packed_class), words, missed)
            fits &= holds
        for name, holds, (_, otherwise) in _measures_tried(rule, fruit, size):
            unknown = np.isnan(fruit[name])
            missed[fits & ~holds & ~unknown & bool(rule.packed_class)] = otherwise
            lacking[unknown] = "size_unknown" if name in SIZED_MEASURES else "not_measured"
            fits &= holds | unknown
        unsorted &= ~fits
        unmeasured[fits], outlet[fits] = lacking[fits], rule.outlet
        packed_class[fits] = rule.packed_class
        met = " and ".join(words for _, _, (words, _) in _measures_tried(rule, fruit, size))
        cull[fits] = met or _reasons_of(rule, fruit, by_grade, missed)[fits]
    cull[unsorted] = np.where(missed.astype(bool), missed, by_grade)[unsorted]
    if recipe.min_seen_share:
        unmeasured[~(fruit["seen_share"] >= recipe.min_seen_share)] = "too_little_seen"
    rechecked = fruit["doubted"] | unmeasured.astype(bool)
    outlet[rechecked], packed_class[rechecked] = RECHECK, None
    culled = ~packed_class.astype(bool) if recipe.classes else fruit["worst"]
    cull[~culled | (outlet == RECHECK)] = None
    return Sortings(outlet, packed_class, size, cull, unmeasured)


def sorted_by(recipe: Recipe, decision: Decision, lot_variety: str | None = None) -> Decision:
    traits = {str(kind): reading.label for kind, reading in decision.traits.items()}
    labels = {name: getattr(decision, name) for name in ("variety", "kind", "grade", "counted_as")}
    labels |= {"ripeness": None, "damage": None} | traits
    flags = {"doubted": bool(decision.doubts), "damaged": decision.damaged, "worst": decision.worst}
    found = sort(
        recipe,
        {name: np.array([label], object) for name, label in labels.items()}
        | {name: np.array([decision.measures.get(name)], float) for name in MEASURES}
        | {name: np.array([flag]) for name, flag in flags.items()},
        lot_variety,
    )
    return replace(
        decision,
        outlet=found.outlet[0],
        packed_class=found.packed_class[0],
        size=found.size[0],
        cull=found.cull[0],
        doubts=decision.doubts or tuple(filter(None, found.unmeasured)),
    )


def _size_codes(recipe: Recipe, diameters_mm: Floats) -> Mask:
    """Where codes overlap, the one in which the fruit lies deepest."""
    least, most = np.reshape(list(recipe.sizes.values()), (-1, 2)).T[:, :, None]
    depths = np.nan_to_num(np.minimum(diameters_mm - least, most - diameters_mm), nan=-1)
    outside = np.full((1, len(diameters_mm)), -1e-9)
    return np.asarray(np.array([*recipe.sizes, None])[np.vstack([depths, outside]).argmax(axis=0)])


def _grade_words(fruit: Table) -> Mask:
    marks = [fruit["decay_share"] >= NAMED_SHARE, fruit["blemish_share"] >= NAMED_SHARE]
    shown = np.array(["", ", with blemishes", ", with decay"], object)[np.select(marks, [2, 1])]
    return np.where(fruit["damaged"], fruit["damage"], "graded " + fruit["grade"] + shown)


def _reasons_of(rule: Rule, fruit: Table, by_grade: Mask, missed: Mask) -> Mask:
    """Why a rule without limits takes each fruit. One that takes all takes what missed a class."""
    if rule.grade:
        return by_grade
    if named := [name for name in LABELLED if getattr(rule, name)]:
        return fruit[named[-1]]
    return np.where(missed.astype(bool), missed, by_grade)


def _any_of(labels: Mask, wanted: Collection[str]) -> Mask:
    return np.asarray(np.logical_or.reduce([labels == label for label in wanted]))


def _labels_tried(rule: Rule, fruit: Table, by_grade: Mask) -> Iterator[tuple[Mask, Mask]]:
    """For each label that the rule names: which fruit has it, and what each has instead."""
    if rule.variety:
        kinds = [k for k in set(fruit["kind"].tolist()) if plain_variety(k or "") in rule.variety]
        fits = _any_of(fruit["variety"], rule.variety) | _any_of(fruit["kind"], [*kinds, ""])
        yield fits, fruit["variety"]
    if rule.grade:
        # Damaged fruit counts as of the worst grade, unless the rule itself speaks of damage.
        given, counted = (_any_of(fruit[name], rule.grade) for name in ("grade", "counted_as"))
        yield (
            np.where(fruit["damaged"], given if rule.damage else counted, given | counted),
            by_grade,
        )
    for name in ("ripeness", "damage"):
        if wanted := getattr(rule, name):
            yield _any_of(fruit[name], wanted), fruit[name]


def _measures_tried(
    rule: Rule, fruit: Table, size: Mask
) -> Iterator[tuple[str, Mask, tuple[str, str]]]:
    """For each limit: its measure, which fruit keeps to it, and words for keeping and breaking."""
    diameter_mm = fruit["diameter_mm"]
    if rule.size:
        yield "diameter_mm", _any_of(size, rule.size), (f"size {'/'.join(rule.size)}", "other size")
    if (least := rule.from_mm) is not None:
        yield "diameter_mm", diameter_mm >= least, (f"from {least:g} mm", f"under {least:g} mm")
    if (most := rule.below_mm) is not None:
        yield "diameter_mm", diameter_mm < most, (f"under {most:g} mm", f"from {most:g} mm")
    for name, limits in rule.limits.items():
        yield from _limits_tried(name, limits, fruit[name])


def _limits_tried(
    name: str, limits: Limits, values: Floats
) -> Iterator[tuple[str, Mask, tuple[str, str]]]:
    def said(relation: str, limit: float) -> str:
        words, unit = MEASURES[name]
        return f"{words} {relation} {limit * (100 if unit == '%' else 1):.4g} {unit}".strip()

    if limits.min is not None:
        yield name, values >= limits.min, (said("from", limits.min), said("under", limits.min))
    if limits.max is not None:
        yield name, values <= limits.max, (said("up to", limits.max), said("over", limits.max))


def refuse_unknown_labels(recipe: Recipe, known: Mapping[str, Collection[str]]) -> None:
    """A misspelt rule would never fit, and its fruit would pass."""
    for number, rule in enumerate(recipe.rules, start=1):
        for measure in LABELLED:
            choices = [*known.get(measure, ()), *known.get(f"own_{measure}", ())]
            if unknown := [label for label in getattr(rule, measure) if label not in choices]:
                knows = f"knows {', '.join(sorted(choices))}" if choices else "has no model for it"
                raise ConfigError(
                    f"Rule {number} of the recipe {recipe.name} names the {measure} "
                    f"'{unknown[0]}', but the bundle {knows}."
                )
        if lacking := [name for name in rule.limits if name not in known.get("measure", ())]:
            raise ConfigError(
                f"Rule {number} of the recipe {recipe.name} limits {lacking[0]}, and the bundle "
                "has no skin model to measure it. Export the bundle again."
            )
