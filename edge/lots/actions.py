"""What people do with lots and fruit, from a command or from the console."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict

from edge.errors import InputError
from edge.kinds import same_name
from edge.language.writer import Writer
from edge.lots.active import known_labels, refuse_outlets, refuse_unusable
from edge.lots.corrections import correction_of
from edge.recipes import Recipe, load_recipe
from edge.reports.figures import lot_figures
from edge.reports.replay import Replay
from edge.reports.statements import about_fruit, about_lot
from edge.runtime.manifest import Manifest
from edge.settings.config import Config
from edge.store.gallery import TaughtPhotos, plain_name
from edge.store.records import DATABASE_FILE, Records, Row, state_folder
from edge.store.scale import Scale

MAX_DETAIL_LENGTH = 200


def check_lot(
    config: Config,
    manifest: Manifest,
    recipe: Recipe,
    details: Mapping[str, str | None],
    scale: Scale | None,
) -> None:
    """Refuses a lot that this line could not sort."""
    _check_details(details)
    labels = known_labels(manifest, state_folder(config.state))
    refuse_unusable(recipe, details["variety"], labels, scale, config)


def change_details(records: Records, lot: int, details: Mapping[str, str | None]) -> None:
    """Corrects a lot's name, grower or block. Its variety and recipe have sorted its fruit."""
    _check_details(details)
    with records.writing():
        for key, text in details.items():
            records.change(f"UPDATE lots SET {key} = ? WHERE id = ?", text or None, lot)
        # A lot that somebody has named no longer ends with a change of the settings.
        records.change("UPDATE lots SET automatic = 0 WHERE id = ?", records.lot(lot)["id"])


def _check_details(details: Mapping[str, str | None]) -> None:
    for key, text in details.items():
        if text and (len(text) > MAX_DETAIL_LENGTH or not " ".join(text.split()).isprintable()):
            raise InputError(f"A lot's {key} takes up to {MAX_DETAIL_LENGTH} printable characters.")


def _recipes_in_use(config: Config) -> dict[str, tuple[Recipe, str | None]]:
    """The recipe and the variety of the settings, and of each open lot."""
    state = state_folder(config.state)
    used = {"The settings": (load_recipe(config.recipe, state), config.variety)}
    if (state / DATABASE_FILE).exists():
        with closing(Records(state)) as records:
            lots = records.open_lots()
        used |= {f"Lot {lot['id']}": (lot["recipe"], lot["variety"]) for lot in lots}
    return used


def refuse_unreachable(config: Config, grade: str, counts_as: str) -> None:
    """Refuses a grade's own name that would become an outlet which the sorter lacks."""
    for recipe, _ in _recipes_in_use(config).values() if grade != counts_as else ():
        refuse_outlets(recipe, {grade: counts_as}, config)


def forget_variety(config: Config, manifest: Manifest, name: str) -> None:
    """Refuses while an open lot, or the settings, could not do without it."""
    taught = TaughtPhotos(state_folder(config.state))
    name = plain_name(name, taught.varieties())
    for who, (recipe, variety) in _recipes_in_use(config).items():
        named = (variety or "", *(one for rule in recipe.rules for one in rule.variety))
        if name not in manifest.varieties and any(same_name(name, one) for one in named):
            raise InputError(
                f"{who} would no longer know {name}. Change the lot or the recipe first."
            )
    taught.forget(name)


def lot_report(records: Records, writer: Writer, lot: int | None, replay: Replay | None) -> Row:
    with records.snapshot():
        figures = lot_figures(records, records.lot(lot), replay)
    return figures | {"summary": asdict(writer.word(about_lot(figures)))}


def fruit_note(records: Records, writer: Writer, fruit: int) -> Row:
    row = records.fruit(fruit)
    query = "SELECT variety, reasoning, model, late FROM verdicts WHERE arbiter_case = ?"
    verdict = next(iter(records.rows(query, row["arbiter_case"])), None)
    return asdict(writer.word(about_fruit(row, correction_of(records, fruit)))) | {
        "verdict": verdict
    }
