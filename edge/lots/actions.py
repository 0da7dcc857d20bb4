"""What people do with lots and fruit, from a command or from the console."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from edge.errors import InputError
from edge.files import write_whole
from edge.kinds import same_name
from edge.language.writer import Writer
from edge.lots.active import known_labels, refuse_unusable
from edge.recipes import Recipe, load_recipe
from edge.reports.figures import lot_figures
from edge.reports.statements import about_fruit, about_lot
from edge.runtime.manifest import Manifest
from edge.settings.config import Config
from edge.store.gallery import TaughtPhotos, plain_name
from edge.store.records import DATABASE_FILE, Records, Row, state_folder, utc_now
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
    for key, text in details.items():
        if text and (len(text) > MAX_DETAIL_LENGTH or not " ".join(text.split()).isprintable()):
            raise InputError(f"A lot's {key} takes up to {MAX_DETAIL_LENGTH} printable characters.")
    labels = known_labels(manifest, state_folder(config.state))
    refuse_unusable(recipe, details["variety"], labels, scale, config)


def forget_variety(config: Config, manifest: Manifest, name: str) -> None:
    """Refuses while an open lot, or the settings, could not do without it."""
    taught = TaughtPhotos(state := state_folder(config.state))
    name, needs = (
        plain_name(name, taught.varieties()),
        {"The settings": (load_recipe(config.recipe, state), config.variety)},
    )
    if (state / DATABASE_FILE).exists():
        with closing(Records(state)) as records:
            needs |= {
                f"Lot {lot['id']}": (lot["recipe"], lot["variety"]) for lot in records.open_lots()
            }
    for who, (recipe, variety) in needs.items():
        named = (variety or "", *(one for rule in recipe.rules for one in rule.variety))
        if name not in manifest.varieties and any(same_name(name, one) for one in named):
            raise InputError(
                f"{who} would no longer know {name}. Change the lot or the recipe first."
            )
    taught.forget(name)


def correct_fruit(records: Records, fruit: int, variety: str | None, grade: str | None) -> None:
    """The decision stays as it was. The fruit's picture is kept for training from now on."""
    if not variety and not grade:
        raise InputError("Give a variety, a grade or both.")
    (run,) = records.rows("SELECT settings FROM runs WHERE id = ?", records.fruit(fruit)["run"])
    labels = json.loads(run["settings"]).get("labels", {})
    variety = plain_name(variety, labels.get("variety", ())) if variety else None
    grade = plain_name(grade, labels.get("grade", ())) if grade else None
    if grade and grade not in labels.get("grade", [grade]):
        raise InputError(f"'{grade}' is no grade. They were {', '.join(labels['grade'])}.")
    with records.writing():
        row = {"fruit": fruit, "corrected_utc": utc_now(), "variety": variety, "grade": grade}
        records.add("corrections", row)
        records.change("UPDATE pictures SET kind = 'corrected' WHERE fruit = ?", fruit)


def correction_of(records: Records, fruit: int) -> Row:
    """For the variety and for the grade, the last word counts."""
    said = records.rows("SELECT variety, grade FROM corrections WHERE fruit = ? ORDER BY id", fruit)
    return {label: value for row in said for label, value in row.items() if value}


def export_corrections(records: Records, out: Path, *, simulated: bool) -> int:
    """Writes `out/variety/NAME/` and `out/grade/NAME/`, and returns the count of pictures."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty, and old labels would mix in. Name a new folder.")
    query = """SELECT fruit, jpeg FROM pictures JOIN lots ON lots.id = lot
        WHERE kind = 'corrected' AND simulated = ?"""
    count = 0
    with records.snapshot():
        for fruit, jpeg in records.tuples(query, simulated):
            for label, name in correction_of(records, fruit).items():
                write_whole(out / label / name / f"{fruit}.jpg", jpeg)
            count += 1
    return count


def lot_report(records: Records, writer: Writer, lot: int | None, replay: Recipe | None) -> Row:
    with records.snapshot():
        figures = lot_figures(records, records.lot(lot), replay)
    return figures | {"summary": asdict(writer.word(about_lot(figures)))}


def fruit_note(records: Records, writer: Writer, fruit: int) -> Row:
    row = records.fruit(fruit)
    query = "SELECT variety, reasoning, model, late FROM verdicts WHERE arbiter_case = ?"
    verdict = next(iter(records.rows(query, row["arbiter_case"])), None)
    return asdict(writer.word(about_fruit(row))) | {"verdict": verdict}
