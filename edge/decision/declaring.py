"""What a lot's variety, as someone typed it, and its recipe say of its fruit."""

from __future__ import annotations

from collections.abc import Sequence

from edge.errors import InputError
from edge.kinds import kind_of, plain_variety, same_name, usual_spelling
from edge.recipes import Recipe
from edge.types import Declared, LotTerms

MAX_NAME_LENGTH = 60


def lot_terms(typed: str | None, recipe: Recipe, known: Sequence[str]) -> LotTerms:
    """`known` are the bundle's varieties and the taught ones. Refuses what could not be held to."""
    sorted_by = frozenset(name for rule in recipe.rules for name in rule.variety)
    name = " ".join((typed or "").split()) or plain_variety(recipe.kind or "")
    declared = _declared(name, recipe, known) if name else None
    return LotTerms(declared, sorted_by, recipe.strictness, recipe.min_grade_confidence)


def _declared(name: str, recipe: Recipe, known: Sequence[str]) -> Declared:
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(f"A variety takes up to {MAX_NAME_LENGTH} printable characters.")
    usual = usual_spelling(name) or name
    spelt = next((one for typed in (name, usual) for one in known if same_name(one, typed)), usual)
    kind = kind_of(spelt) or recipe.kind
    if recipe.kind and kind != recipe.kind:
        raise InputError(
            f"The recipe {recipe.name} is for the kind {recipe.kind}, and '{name}' is of the kind "
            f"{kind}. Choose another recipe or variety."
        )
    if spelt in known:
        return Declared(spelt, kind)
    if not kind:
        raise InputError(
            f"'{name}' names no one kind of fruit. Check its spelling, add its kind as in "
            "'Rubens apple', teach it, or leave the variety out for mixed fruit."
        )
    if not {None, kind} & set(map(kind_of, known)):
        raise InputError(f"The bundle knows no {kind}. Teach it, or use the standard bundle.")
    return Declared(spelt, kind)
