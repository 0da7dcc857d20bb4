"""A lot's report as a printable page, and its fruit as CSV."""

from __future__ import annotations

import base64
import csv
import io
import json
from collections.abc import Iterator
from functools import cache

import jinja2
import numpy as np

from edge.display.overlay import with_heat
from edge.media.pictures import as_jpeg
from edge.recipes import Recipe
from edge.reports.counts import MEASURED, replayed
from edge.reports.figures import runs_of
from edge.reports.statements import percent
from edge.store.pictures import latest_pictured, picture_of
from edge.store.records import Records, Row
from edge.types import RECHECK

SHOWN_REJECTS = 12
ROWS_A_PART = 1000
# A spreadsheet takes a cell that starts so for a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
LABELS = ("variety", "grade", "counted_as", "ripeness", "damage")
NUMBERS = (
    *("id", "run", "lane", "decided_utc", "time_s", "box", "score", "confidence", "gap", "route"),
    *("grade_confidence", "ripeness_confidence", "damage_confidence", "attention"),
    *("attention_peak", "views"),
)
LOT_DETAILS = ("name", "grower", "block")


def as_html(records: Records, report: Row) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    grades = list(report["grades"])
    shades = dict.fromkeys(grades, "between") | {grades[0]: "best"}
    shades |= dict.fromkeys(grades[1:-1][-1:], "worst") | {RECHECK: "recheck"}
    rejects = _rejects(records, report["lot"]["id"])
    return templates.get_template("lot.html").render(
        report, rejects=rejects, shades=shades, percent=percent
    )


def _rejects(records: Records, lot: int) -> list[Row]:
    with records.snapshot():
        rejects = latest_pictured(records, lot, ("reject",), SHOWN_REJECTS)
        for reject in rejects:
            crop, heat = picture_of(records, reject["id"])
            pair = np.hstack([crop, with_heat(crop, heat)])
            reject["picture"] = base64.b64encode(as_jpeg(pair)).decode()
    return rejects


def _as_text(cell: object) -> object:
    return (
        f"'{cell}"
        if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS)
        else cell
    )


def csv_parts(records: Records, lot: Row, replay: Recipe | None) -> Iterator[str]:
    runs_of(records, lot, replay)
    of_lot = (lot["id"], *(_as_text(lot[name]) for name in LOT_DETAILS), int(lot["simulated"]))

    @cache
    def sorted_as(measured: tuple[object, ...]) -> tuple[object, ...]:
        sorting, doubts = replayed(lot, replay, *measured)
        variety, kind, *others, _ = measured
        cells = (
            variety,
            *others,
            sorting.size,
            sorting.packed_class,
            sorting.outlet,
            json.dumps(doubts),
        )
        return (*map(_as_text, cells), *of_lot, _as_text(kind))

    out = io.StringIO()
    writer, split = csv.writer(out, lineterminator="\n"), len(NUMBERS)
    sorting_names = ("diameter_mm", "size", "class", "outlet", "doubts")
    lot_names = ("lot", "lot_name", *LOT_DETAILS[1:], "simulated")
    writer.writerow((*NUMBERS, *LABELS, *sorting_names, *lot_names, "kind"))
    query = f"SELECT {', '.join(NUMBERS)}, {MEASURED} FROM fruit WHERE lot = ? AND id > ?"
    last = 0
    while part := out.getvalue():
        yield part
        out.seek(0)
        out.truncate()
        # A query for each part. One left open by a stalled reader would let SQLite's log grow.
        rows = list(records.tuples(f"{query} ORDER BY id LIMIT {ROWS_A_PART}", lot["id"], last))
        writer.writerows(row[:split] + sorted_as(row[split:]) for row in rows)
        last = rows[-1][0] if rows else last
