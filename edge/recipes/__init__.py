"""What a recipe may say, and the ones that ship."""

from __future__ import annotations

import os
from collections.abc import Mapping
from operator import not_
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, ConfigDict, Field, model_validator

from edge.errors import ConfigError
from edge.files import sha256, write_whole
from edge.kinds import all_kinds, kind_of
from edge.settings.documents import Labels, Number, Section, Share, read_yaml, validated
from edge.types import MEASURES, RECHECK, SIZED_MEASURES

Name = Annotated[str, Field(min_length=1, max_length=40)]
Millimetres = Annotated[Number, Field(ge=0, le=1000)]
MAX_STRICTNESS = 6
Shortfall = Literal["below_class", "decayed", "wrong_size"]


def _as_kind(typed: str) -> str:
    if not (kind := kind_of(typed)):
        raise ValueError(f"expected one of {', '.join(all_kinds())}")
    return kind


class Limits(Section):
    """The least and the most that a measure may be. A fruit at a limit keeps to it."""

    min: Number | None = None
    max: Number | None = None


def _is_none(value: object) -> bool:
    return value is None


# What a recipe does not use has no part in its version.
Limited = Annotated[Limits | None, Field(exclude_if=_is_none)]


class Rule(Section):
    """Fits a fruit that meets every condition given. Of several labels, any one will do."""

    model_config = ConfigDict(populate_by_name=True)

    variety: Labels = ()
    grade: Labels = ()
    ripeness: Labels = ()
    damage: Labels = ()
    size: Labels = ()
    from_mm: Millimetres | None = None
    below_mm: Millimetres | None = None
    # What the lot is declared to be. Unlike `variety`, it leaves the models nothing to doubt.
    lot_variety: Labels = Field(default=(), exclude_if=not_)
    blemish_share: Limited = None
    blemish_mm2: Limited = None
    largest_blemish_mm2: Limited = None
    longest_blemish_mm: Limited = None
    decay_share: Limited = None
    decay_mm2: Limited = None
    green_share: Limited = None
    yellow_share: Limited = None
    orange_share: Limited = None
    red_share: Limited = None
    colour_index: Limited = None
    length_over_width: Limited = None
    weight_g: Limited = None
    packed_class: Name | None = Field(default=None, alias="class")
    outlet: Name

    @property
    def limits(self) -> dict[str, Limits]:
        return {name: limits for name, limits in self if name in MEASURES and limits}

    @property
    def needs_size(self) -> bool:
        by_diameter = self.size or self.from_mm is not None or self.below_mm is not None
        return bool(by_diameter or self.limits.keys() & SIZED_MEASURES.keys())


class Recipe(Section):
    name: Name
    standard: str | None = None
    # A recipe for one kind declares its lots to be of it.
    kind: Annotated[str, AfterValidator(_as_kind)] | None = Field(default=None, exclude_if=not_)
    # Over 0 more fruit gets a lower grade, and under 0 less.
    strictness: Number = Field(default=0, ge=-MAX_STRICTNESS, le=MAX_STRICTNESS, exclude_if=not_)
    min_grade_confidence: Share | None = Field(default=None, exclude_if=_is_none)
    min_seen_share: Share = Field(default=0, exclude_if=not_)
    # Each code's range in millimetres. They may overlap, as the citrus codes do.
    sizes: dict[Name, tuple[Millimetres, Millimetres]] = Field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    # For each packed class, the share that may fall short in each way.
    tolerances: dict[Name, dict[Shortfall, Share]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _makes_sense(self) -> Recipe:
        if backwards := [code for code, (least, most) in self.sizes.items() if least >= most]:
            raise ValueError(f"size {backwards[0]} has to run from the smaller to the larger")
        if unknown := [code for rule in self.rules for code in rule.size if code not in self.sizes]:
            raise ValueError(f"a rule names the size {unknown[0]}, which sizes does not list")
        return self

    @property
    def needs_size(self) -> bool:
        return any(rule.needs_size for rule in self.rules)

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(rule.packed_class for rule in self.rules if rule.packed_class))

    @property
    def limited(self) -> set[str]:
        """The measures that its rules set limits on."""
        return {name for rule in self.rules for name in rule.limits}

    def outlets(self, grades: Mapping[str, str]) -> set[str]:
        """All that it can send fruit to. A grade is an outlet unless a rule takes all of it.

        `grades` gives for each the bundle's grade that it counts as.
        """
        unsorted = set(grades)
        for rule in self.rules:
            labels = rule.variety or rule.lot_variety or rule.ripeness or rule.damage
            if not (labels or rule.needs_size or rule.limits):
                unsorted -= {g for g in grades if not rule.grade or {g, grades[g]} & {*rule.grade}}
        return {RECHECK, *unsorted, *(rule.outlet for rule in self.rules)}

    def stated(self) -> dict[str, Any]:
        """As a file would have it."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)

    @property
    def version(self) -> str:
        return sha256(self.model_dump_json().encode())[:8]


def named_recipes(state: Path) -> dict[str, Path]:
    """The recipes that ship, and the site's own."""
    folders = (Path(__file__).parent, state / "recipes")
    files = (path for folder in folders for path in sorted(folder.glob("[!.]*")))
    return {path.stem: path for path in files if path.suffix.lower() in (".yaml", ".yml")}


def load_recipe(name_or_file: str, state: Path) -> Recipe:
    named = named_recipes(state)
    path = named.get(name_or_file, Path(os.path.expanduser(name_or_file)))
    if not path.is_file():
        raise ConfigError(
            f"There is no recipe '{name_or_file}'. Give a file, or {', '.join(named)}."
        )
    recipe = read_yaml(path, Recipe)
    # A copy that keeps its original's name must not pass for it.
    if name_or_file in named:
        recipe = recipe.model_copy(update={"name": name_or_file})
    elif recipe.name in named and not path.samefile(named[recipe.name]):
        recipe = recipe.model_copy(update={"name": path.name})
    refuse_mistakes(recipe, str(path))
    return validated(Recipe, recipe.model_dump(), str(path))


def save_recipe(recipe: Recipe, state: Path) -> None:
    """Makes it the site's recipe of its name. Lots keep their own copies of earlier versions."""
    if recipe.name.startswith(".") or set(recipe.name) & set("/\\"):
        raise ConfigError(f"'{recipe.name}' cannot be a file's name. Choose one without a slash.")
    folder = state / "recipes"
    path = named_recipes(state).get(recipe.name, folder)
    if path.parent == folder:
        # It may hold comments, which the new version does not.
        write_whole(
            folder / "earlier" / f"{sha256(path.read_bytes())[:8]}-{path.name}", path.read_bytes()
        )
    else:
        path = folder / f"{recipe.name}.yaml"
    text = yaml.safe_dump(
        recipe.stated(), allow_unicode=True, sort_keys=False, default_flow_style=None
    )
    write_whole(path, text.encode())


def refuse_mistakes(recipe: Recipe, origin: str) -> None:
    for number, rule in enumerate(recipe.rules, start=1):
        if why := _mistake_in(rule):
            raise ConfigError(f"{origin}: rule {number} {why}.")
    if not all(name.isprintable() for name in (recipe.name, *recipe.sizes, *recipe.tolerances)):
        raise ConfigError(f"{origin}: a name holds a character that cannot be shown.")


def _mistake_in(rule: Rule) -> str | None:
    """What is wrong with a rule in a file. One that a lot has stored has to go on opening."""
    given = {name: getattr(rule, name) for name in sorted(rule.model_fields_set - {"packed_class"})}
    if empty := [name for name, value in given.items() if value in (None, ())]:
        return f"leaves {empty[0]} empty. Give it a value, or delete it"
    if rule.from_mm is not None and rule.below_mm is not None and rule.from_mm >= rule.below_mm:
        return "fits no fruit, since from_mm is not under below_mm"
    for name, limits in rule.limits.items():
        bounds = [bound for bound in (limits.min, limits.max) if bound is not None]
        if not bounds or bounds != sorted(bounds):
            return f"needs a min or a max for {name}, with the min not over the max"
        if MEASURES[name][1] == "%" and not 0 <= bounds[0] <= bounds[-1] <= 1:
            return f"has to give {name} from 0 to 1, so that 5% is 0.05"
    if not f"{rule.outlet}{rule.packed_class}".isprintable():
        return "has a name with a character that cannot be shown"
    return None
