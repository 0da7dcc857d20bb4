"""edge-grade's commands for lots and reports. They work while the belt runs."""

from __future__ import annotations

import json
import logging
import sys
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from edge.errors import InputError
from edge.recipes import load_recipe
from edge.settings.config import Config, load_config
from edge.system.terminal import AsJson, BundleFolder, ConfigFile, StateFolder, Variety, new_app

if TYPE_CHECKING:
    from edge.store.records import Records

log = logging.getLogger(__name__)

app = new_app("Lots and reports.")
lot_app = new_app("Open, close and delete lots, and enter hand checks.")
app.add_typer(lot_app, name="lot")

# For a running grader to notice that a lot is closed.
FINAL_WAIT_S = 1
MAX_NUMBER = 2**62
LotNumber = Annotated[
    int | None, typer.Argument(min=1, max=MAX_NUMBER, show_default="the latest with fruit")
]
FruitNumber = Annotated[int, typer.Argument(min=1, max=MAX_NUMBER, help="The fruit's id.")]
Simulated = Annotated[bool, typer.Option("--simulated", help="For simulated fruit, kept apart.")]
Found = Annotated[int | None, typer.Option(min=0, help="How many of the sample.")]


def _records(settings: Config) -> closing[Records]:
    from edge.store.records import Records, state_folder

    return closing(Records.existing(state_folder(settings.state)))


@app.command()
def lots(state: StateFolder = None, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """List the recorded lots."""
    from edge.store.records import DATABASE_FILE, lot_as_json, state_folder

    settings = load_config(config, state=state)
    if not (state_folder(settings.state) / DATABASE_FILE).exists():
        log.info("Nothing has been recorded in %s.", state_folder(settings.state))
        return
    with _records(settings) as records:
        for lot in records.lots():
            kind = "simulated fruit" if lot["simulated"] else "fruit"
            details = "".join(f", {lot[key]!r}" for key in ("name", "grower", "block") if lot[key])
            unfinished = ", not yet final" if lot["closed_utc"] else ", still open"
            since = f"opened {lot['opened_utc']}" + ("" if lot["final"] else unfinished)
            text = f"Lot {lot['id']}: {lot['fruit']} {kind}{details}, {since}"
            print(json.dumps(lot_as_json(lot)) if as_json else text)


@lot_app.command("open")
def open_lot(
    name: str | None = None,
    grower: str | None = None,
    block: str | None = None,
    variety: Variety = None,
    recipe: Annotated[
        str | None, typer.Option(help="A name or a file.", show_default="the config's")
    ] = None,
    simulated: Simulated = False,
    bundle: BundleFolder = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Close the open lot and open another. Fruit already in view stays in the old one."""
    from edge.camera.sources import origin_of
    from edge.lots.actions import check_lot
    from edge.standard.choice import named_manifest
    from edge.store.records import Records, state_folder
    from edge.store.scale import any_scale

    settings = load_config(config, bundle=bundle, state=state, recipe=recipe)
    details = {"name": name, "grower": grower, "block": block, "variety": variety}
    folder, manifest = state_folder(settings.state), named_manifest(settings.bundle)
    chosen = load_recipe(settings.recipe, folder)
    with closing(Records(folder)) as records:
        real = (
            origin_of(settings.sources[0])
            if settings.sources[0] != "sim"
            else records.latest_origin()
        )
        check_lot(
            settings,
            manifest,
            chosen,
            details,
            any_scale(folder, "simulator" if simulated else real),
        )
        opened = records.open_lot(chosen, details, simulated=simulated)
    print(f"Opened lot {opened}, by {chosen.name}.")


@lot_app.command("close")
def close_lot(
    simulated: Simulated = False, state: StateFolder = None, config: ConfigFile = None
) -> None:
    """Close the open lot. If the belt runs on, its fruit goes to a new one without a name."""
    with _records(load_config(config, state=state)) as records:
        if not (closed := records.close_lot(simulated=simulated)):
            raise InputError(f"No {'simulated ' * simulated}lot is open.")
        until_s = time.monotonic() + FINAL_WAIT_S
        while not (final := records.lot(closed)["final"]) and time.monotonic() < until_s:
            time.sleep(0.05)
    waiting = "" if final else " It is final once its fruit under the camera is decided."
    print(f"Closed lot {closed}.{waiting} Its report: edge-grade report {closed}")


@lot_app.command("delete")
def delete_lot(
    lot: Annotated[int, typer.Argument(min=1, max=MAX_NUMBER)],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Delete a closed lot, with its fruit, pictures and corrections, for good."""
    with _records(load_config(config, state=state)) as records:
        opened = records.lot(lot)["opened_utc"]
        if not yes:
            typer.confirm(f"Delete lot {lot}, opened {opened}, for good?", abort=True, err=True)
        print(f"Deleted lot {lot} and its {records.delete_lot(lot)} fruit.")


@lot_app.command("check")
def hand_check(
    packed_class: Annotated[str, typer.Option("--class", help="The class that was sampled.")],
    sampled: Annotated[int, typer.Option(min=1, max=1_000_000, help="Fruit taken at random.")],
    lot: LotNumber = None,
    below_class: Found = None,
    decayed: Found = None,
    wrong_size: Found = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Enter what a hand check of packed fruit found. Decayed fruit also counts as below class."""
    from edge.store.records import utc_now

    found = {"below_class": below_class, "decayed": decayed, "wrong_size": wrong_size}
    counts = [count for count in found.values() if count is not None]
    if (
        not counts
        or max(counts) > sampled
        or (below_class is not None and (decayed or 0) > below_class)
    ):
        raise InputError(
            "Give --below-class, --decayed or --wrong-size. None can exceed --sampled, and decayed "
            "fruit is part of --below-class."
        )
    with _records(load_config(config, state=state)) as records:
        checked = records.lot(lot)
        if packed_class not in (classes := checked["recipe"].tolerances):
            has = ", ".join(classes) or "none"
            raise InputError(
                f"Lot {checked['id']} has no class {packed_class} with tolerances. It has {has}."
            )
        row = {"lot": checked["id"], "checked_utc": utc_now(), "class": packed_class}
        records.add("hand_checks", row | found | {"sampled": sampled})
    print(f"Added to lot {checked['id']}.")


@lot_app.command("edit")
def edit_lot(
    lot: Annotated[int, typer.Argument(min=1, max=MAX_NUMBER)],
    name: str | None = None,
    grower: str | None = None,
    block: str | None = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Correct a lot's name, grower or block."""
    from edge.lots.actions import change_details

    given = {"name": name, "grower": grower, "block": block}
    if not (details := {key: text for key, text in given.items() if text is not None}):
        raise InputError("Give --name, --grower or --block.")
    with _records(load_config(config, state=state)) as records:
        change_details(records, lot, details)
    print(f"Corrected lot {lot}.")


@app.command("calibrate-weight")
def calibrate_weight(
    grams: Annotated[float, typer.Option(min=1, help="What they weigh together.")],
    fruit: Annotated[int, typer.Option(min=1, max=1000, help="How many of the latest fruit.")],
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Learn weights from the latest few fruit, weighed together. Size has to be calibrated."""
    from edge.lots import weighing

    with _records(load_config(config, state=state)) as records:
        density = weighing.calibrate_weight(records, grams, fruit)
    print(f"Such fruit is now taken to weigh {density:g} g for each cubic centimetre.")


@app.command()
def correct(
    fruit: FruitNumber,
    variety: str | None = None,
    grade: str | None = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take its correction back.")] = False,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Say what a fruit really was. Its decision stays on record, and the correction is a lesson."""
    from edge.lots.corrections import correct_fruit, withdraw_correction

    if withdraw and (variety or grade):
        raise InputError("--withdraw takes no variety and no grade.")
    with _records(load_config(config, state=state)) as records:
        if withdraw:
            withdraw_correction(records, fruit)
        else:
            correct_fruit(records, fruit, variety, grade)
    print(f"{'Withdrew the correction of' if withdraw else 'Corrected'} fruit {fruit}.")


@app.command("export-corrections")
def export_corrections(
    out: Annotated[Path, typer.Argument(help="A new folder.")],
    simulated: Simulated = False,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Write the pictures of corrected fruit as folders for edge-train."""
    from edge.lots import corrections

    with _records(load_config(config, state=state)) as records:
        count = corrections.export_corrections(records, out, simulated=simulated)
    print(f"Wrote {count} fruit to {out / 'variety'} and {out / 'grade'}.")


@app.command()
def report(
    lot: LotNumber = None,
    form: Annotated[Literal["html", "json", "csv"], typer.Option("--format")] = "html",
    recipe: Annotated[
        str | None,
        typer.Option(help="Replay the lot under this recipe and the config's thresholds."),
    ] = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Print a lot's report. The CSV has a row for each fruit."""
    from edge.language.writer import Writer
    from edge.lots.actions import lot_report
    from edge.reports.formats import as_html, csv_parts
    from edge.reports.replay import Replay

    settings = load_config(config, state=state)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    with _records(settings) as records:
        replay = (
            Replay(load_recipe(recipe, records.path.parent), settings.decision) if recipe else None
        )
        if form == "csv":
            sys.stdout.writelines(csv_parts(records, records.lot(lot), replay))
            return
        with closing(Writer(settings.writer, records.path.parent)) as writer:
            figures = lot_report(records, writer, lot, replay)
        print(as_html(records, figures) if form == "html" else json.dumps(figures))


@app.command()
def totals(
    by: Annotated[Literal["grower", "variety", "grower-and-variety"], typer.Option()] = "grower",
    first: Annotated[datetime | None, typer.Option("--from", formats=["%Y-%m-%d"])] = None,
    last: Annotated[datetime | None, typer.Option("--to", formats=["%Y-%m-%d"])] = None,
    form: Annotated[Literal["text", "json", "csv"], typer.Option("--format")] = "text",
    simulated: Simulated = False,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Print the pack-out of many lots together. Both days count whole, in local time."""
    from edge.reports import totals as summed
    from edge.reports.formats import totals_as_csv

    days = (day.date() if day else None for day in (first, last))
    with _records(load_config(config, state=state)) as records:
        found = summed.totals(records, by, next(days), next(days), simulated=simulated)
    if not found:
        log.info("There is no %sfruit on those days.", "simulated " if simulated else "real ")
    if form != "text":
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        sys.stdout.write(totals_as_csv(found) if form == "csv" else json.dumps(found) + "\n")
        return
    for total in found:
        names = ", ".join(
            total[key] or f"No {key}" for key in ("grower", "variety") if key in total
        )
        print(f"{names}: {total['fruit']:,} fruit in {total['lots']} lots")
        for part in total["pack_out"]:
            name = f"class {part['class']}" if part["class"] else part["outlet"]
            weight = "" if part["kg"] is None else f"{part['kg']:>12,.1f} kg"
            print(f"  {name:<20}{part['fruit']:>10,}{part['share']:>8.1%}{weight}")


@app.command()
def note(
    fruit: FruitNumber,
    as_json: AsJson = False,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Print a few sentences on one fruit: grade, confidence, heat map and what to do with it."""
    from edge.language.writer import Writer
    from edge.lots.actions import fruit_note

    settings = load_config(config, state=state)
    with (
        _records(settings) as records,
        closing(Writer(settings.writer, records.path.parent)) as writer,
    ):
        noted = fruit_note(records, writer, fruit)
    if as_json:
        print(json.dumps(noted))
        return
    because = f": {noted['why_template']}" if noted["why_template"] else ""
    print(f"{noted['text']}\n(Worded by {noted['by']}{because}.)")
    if verdict := noted["verdict"]:
        said = f"{verdict['variety'] or 'none of the candidates'}{', too late' * verdict['late']}"
        print(f"The arbiter said {said}: {verdict['reasoning']!r}")


@app.command("fetch-model")
def fetch_model(state: StateFolder = None, config: ConfigFile = None) -> None:
    """Fetch Phi-3-mini (2.2 GB) from its publisher on Hugging Face, to word the reports."""
    from edge.language.writer import fetch_phi_3
    from edge.store.records import state_folder

    print(fetch_phi_3(state_folder(load_config(config, state=state).state)))
