"""A lot's report as a printable page, and its fruit as CSV."""

from __future__ import annotations

import base64
import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, tzinfo

import jinja2
import numpy as np

from edge.display.overlay import DOUBT_WORDS, with_heat
from edge.media.pictures import as_jpeg
from edge.reports.figures import CORRECTED
from edge.reports.replay import Replay, fruit_tables
from edge.reports.statements import percent
from edge.store.pictures import stored_picture, view_and_heat
from edge.store.records import Records, Row
from edge.types import MEASURES, RECHECK

PICTURES_A_REASON, PICTURED_REASONS = 4, 8
ROWS_A_PART = 1000
# A spreadsheet takes a cell that starts so for a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# Without it, Excel reads UTF-8 as the machine's own code page.
UTF_8_MARK = "\N{ZERO WIDTH NO-BREAK SPACE}"
FIRST_COLUMNS = (
    *("id", "run", "lane", "decided_utc", "time_s", "box", "score", "confidence", "gap", "route"),
    *("grade_confidence", "ripeness_confidence", "damage_confidence", "attention"),
    *("attention_peak", "views", "variety", "grade", "counted_as", "ripeness", "damage"),
    *("diameter_mm", "size", "class", "outlet", "doubts"),
)
LOT_COLUMNS = {
    **{"lot": "id", "lot_name": "name", "grower": "grower", "block": "block"},
    **{"simulated": "simulated", "lot_variety": "variety"},
}
LATER_COLUMNS = (
    "kind",
    *(name for name in MEASURES if name != "diameter_mm"),
    "cull",
    "lessons",
    "camera",
    "count",
    "cup",
)
TEXTS = {
    *("variety", "grade", "counted_as", "ripeness", "damage", "size", "class", "outlet", "kind"),
    "cull",
}


def as_html(records: Records, report: Row, zone: tzinfo | None = None) -> str:
    """Times are given in `zone`, or in this machine's."""
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    counted_as = report["counted_as"]
    ranked = list(dict.fromkeys(counted_as.values()))
    ends = dict.fromkeys(ranked[-1:], "worst") | dict.fromkeys(ranked[:1], "best")
    shades = {grade: ends.get(usual, "between") for grade, usual in counted_as.items()}
    reasons = [] if report["replayed"] else report["culls"][:PICTURED_REASONS]
    with records.snapshot():
        pictures = {
            one["reason"]: _culled(records, report["lot"]["id"], one["reason"]) for one in reasons
        }
    return templates.get_template("lot.html").render(
        report,
        pictures=pictures,
        shades=shades | {RECHECK: "recheck"},
        doubt_words=DOUBT_WORDS,
        percent=percent,
        when=lambda utc: f"{datetime.fromisoformat(utc).astimezone(zone):%Y-%m-%d %H:%M %Z}",
    )


def _culled(records: Records, lot: int, reason: str) -> list[Row]:
    query = """SELECT id FROM pictures CROSS JOIN fruit ON fruit.id = pictures.fruit
        WHERE pictures.lot = ? AND cull = ? ORDER BY id DESC LIMIT ?"""
    culled = records.rows(query, lot, reason, PICTURES_A_REASON)
    for one in culled:
        crop, heat = view_and_heat(stored_picture(records, one["id"]))
        pair = np.hstack([crop, with_heat(crop, heat)])
        one["picture"] = base64.b64encode(as_jpeg(pair, 85)).decode()
    return culled


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def _as_csv(rows: Iterable[Sequence[object]]) -> str:
    csv.writer(out := io.StringIO(), lineterminator="\n").writerows(rows)
    return out.getvalue()


def csv_parts(records: Records, lot: Row, replay: Replay | None) -> Iterator[str]:
    """A row for each fruit. A file that holds more than ASCII starts with the mark of UTF-8."""
    tables = fruit_tables(records, lot, replay, (*FIRST_COLUMNS, *LATER_COLUMNS), ROWS_A_PART)
    table, said = next(tables, None), ("corrected_variety", "corrected_grade")
    query = (
        f"SELECT id, {', '.join(said)} FROM {CORRECTED} CROSS JOIN fruit USING (id) WHERE lot = ?"
    )
    corrected = {fruit: words for fruit, *words in records.tuples(query, lot["id"])}
    of_lot = [
        int(lot[key]) if key == "simulated" else _as_text(lot[key]) for key in LOT_COLUMNS.values()
    ]
    query = "SELECT DISTINCT variety, grade, ripeness, damage, cull FROM fruit WHERE lot = ?"
    texts = (of_lot, corrected, records.all_tuples(query, lot["id"]), lot["recipe"], replay)
    mark = "" if str(texts).isascii() and not (replay and replay.recipe.limited) else UTF_8_MARK
    yield mark + _as_csv([(*FIRST_COLUMNS, *LOT_COLUMNS, *LATER_COLUMNS, *said)])
    while table:
        confidences = table["grade_confidence"].astype(float).round(4)
        cells = {
            name: column.tolist()
            for name, column in {**table, "grade_confidence": confidences}.items()
        }
        cells |= {name: list(map(_as_text, cells[name])) for name in TEXTS}
        first, later = (
            zip(*map(cells.get, names), strict=True) for names in (FIRST_COLUMNS, LATER_COLUMNS)
        )
        yield _as_csv(
            (*start, *of_lot, *end, *map(_as_text, corrected.get(start[0], (None, None))))
            for start, end in zip(first, later, strict=True)
        )
        table = next(tables, None)


def totals_as_csv(totals: Sequence[Row]) -> str:
    """A row for each class or outlet of each total."""
    names = [name for name in ("grower", "variety") if totals and name in totals[0]]
    figures = ("class", "outlet", "fruit", "share", "kg", "weight_share")
    rows = (
        [
            *(_as_text(total[name]) for name in names),
            total["lots"],
            *(_as_text(part[f]) for f in figures),
        ]
        for total in totals
        for part in total["pack_out"]
    )
    text = _as_csv([[*names, "lots", *figures], *rows])
    return text if text.isascii() else UTF_8_MARK + text
