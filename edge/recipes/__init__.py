"""What a recipe may say, and the ones that ship."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from edge.errors import ConfigError
from edge.files import sha256
from edge.kinds import all_kinds, kind_of
from edge.settings.documents import Labels, Number, Section, Share, read_yaml
from edge.types import RECHECK

Name = Annotated[str, Field(min_length=1, max_length=40)]
Millimetres = Annotated[Number, Field(ge=0, le=1000)]
Shortfall = Literal["below_class", "decayed", "wrong_size"]


def _as_kind(typed: str) -> str:
    if not (kind := kind_of(typed)):
        raise ValueError(f"expected one of {', '.join(all_kinds())}")
    return kind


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
    packed_class: Name | None = Field(default=None, alias="class")
    outlet: Name

    @property
    def needs_size(self) -> bool:
        return bool(self.size) or self.from_mm is not None or self.below_mm is not None


class Recipe(Section):
    name: Name
    standard: str | None = None
    # A recipe for one kind declares its lots to be of it.
    kind: Annotated[str, AfterValidator(_as_kind)] | None = None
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

    def outlets(self, grades: Sequence[str]) -> set[str]:
        """All that it can send fruit to. A grade is an outlet unless a rule takes all of it."""
        unsorted = set(grades)
        for rule in self.rules:
            if not (rule.variety or rule.ripeness or rule.damage or rule.needs_size):
                unsorted -= set(rule.grade or grades)
        return {RECHECK, *unsorted, *(rule.outlet for rule in self.rules)}

    @property
    def version(self) -> str:
        stated = self.model_dump_json(exclude=None if self.kind else {"kind"})
        return sha256(stated.encode())[:8]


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
    for number, rule in enumerate(recipe.rules, start=1):
        if why := _mistake_in(rule):
            raise ConfigError(f"{path}: rule {number} {why}.")
    if not all(name.isprintable() for name in (recipe.name, *recipe.sizes, *recipe.tolerances)):
        raise ConfigError(f"{path}: a name holds a character that cannot be shown.")
    return recipe


def _mistake_in(rule: Rule) -> str | None:
    """What is wrong with a rule in a file. One that a lot has stored has to go on opening."""
    given = {name: getattr(rule, name) for name in sorted(rule.model_fields_set - {"packed_class"})}
    if empty := [name for name, value in given.items() if value in (None, ())]:
        return f"leaves {empty[0]} empty. Give it a value, or delete it"
    if rule.from_mm is not None and rule.below_mm is not None and rule.from_mm >= rule.below_mm:
        return "fits no fruit, since from_mm is not under below_mm"
    if not f"{rule.outlet}{rule.packed_class}".isprintable():
        return "has a name with a character that cannot be shown"
    return None
