"""A lot's figures, as it was sorted or as another recipe would have sorted it."""

from __future__ import annotations

import json

from edge.decision.recipe import refuse_unknown_labels
from edge.errors import InputError
from edge.recipes import Recipe
from edge.reports.counts import LotCounts
from edge.reports.tolerance import tolerances_used
from edge.store.records import EARLIEST_UTC, Records, Row, lot_as_json
from edge.types import RECHECK

TREND_STEPS = 20
NOTICE = (
    "This report is no conformity certificate. One camera sees neither the underside nor the "
    "inside of a fruit, and measures no juice or sugar."
)


def runs_of(records: Records, lot: Row, replay: Recipe | None) -> list[Row]:
    """Also refuses a recipe that could not have been used in them."""
    query = "SELECT * FROM runs WHERE id IN (SELECT DISTINCT run FROM fruit WHERE lot = ?)"
    runs = [
        run | {"settings": json.loads(run["settings"])} for run in records.rows(query, lot["id"])
    ]
    for labels in (run["settings"]["labels"] for run in runs if "labels" in run["settings"]):
        if replay:
            refuse_unknown_labels(replay, labels)
    sized = "SELECT id FROM fruit WHERE lot = ? AND diameter_mm IS NOT NULL LIMIT 1"
    if replay and replay.needs_size and runs and not records.rows(sized, lot["id"]):
        raise InputError(f"{replay.name} sorts by size, and lot {lot['id']} was not measured.")
    return runs


def lot_figures(records: Records, lot: Row, replay: Recipe | None = None) -> Row:
    recipe, runs = replay or lot["recipe"], runs_of(records, lot, replay)
    counts = LotCounts(lot, replay)
    counts.update(records)
    named = [grade for run in runs for grade in run["settings"].get("labels", {}).get("grade", ())]
    grades = [*dict.fromkeys(g for g in (*named, *counts.grades) if g != RECHECK), RECHECK]
    trend = _trend(records, lot["id"])
    checks = records.rows("SELECT * FROM hand_checks WHERE lot = ?", lot["id"])
    return {
        "lot": lot_as_json(lot),
        "recipe": {"name": recipe.name, "version": recipe.version, "standard": recipe.standard},
        "replayed": replay is not None,
        "fruit": counts.outlets.total(),
        "grades": {grade: counts.grades[grade] for grade in grades},
        "outlets": dict(counts.outlets.most_common()),
        "classes": dict(counts.classes.most_common()),
        "varieties": dict(counts.varieties.most_common()),
        "doubts": dict(counts.doubts.most_common()),
        "unsure": counts.unsure,
        "missed": counts.missed,
        "grade_by_size": [
            {"size": size, "grades": {grade: of_size[grade] for grade in grades}}
            for size, of_size in counts.by_size()
        ],
        "trend": trend,
        "doubtful_times": sum(step.pop("doubtful_times") for step in trend),
        # A hand check is of what was really packed.
        "tolerances": tolerances_used(
            recipe, counts.classes, counts.own_doubt, [] if replay else checks
        ),
        "arbiter": _arbiter(records, lot["id"]),
        "models": [{key: run[key] for key in ("started_utc", "source", "bundle")} for run in runs],
        "notice": NOTICE,
    }


def _trend(records: Records, lot: int) -> list[Row]:
    """The lot's grades in steps of the fruit's order, which no jump of the clock can upset."""
    ((first, last),) = records.tuples("SELECT min(id), max(id) FROM fruit WHERE lot = ?", lot)
    query = """SELECT (id - ?2) * ?3 / (?4 - ?2 + 1) AS step, iif(outlet = ?5, outlet, counted_as),
        count(*), min(decided_utc), sum(decided_utc < ?6)
        FROM fruit WHERE lot = ?1 GROUP BY 1, 2 ORDER BY 1, 4"""
    steps: dict[int, Row] = {}
    # Under ten fruit a step, a trend is only noise.
    wanted = min(TREND_STEPS, max(1, ((last or 0) - (first or 0)) // 10))
    groups = records.tuples(query, lot, first, wanted, last, RECHECK, EARLIEST_UTC)
    for number, grade, count, from_utc, doubtful in groups:
        step = steps.setdefault(number, {"from_utc": from_utc, "grades": {}, "doubtful_times": 0})
        step["grades"][grade] = count
        step["doubtful_times"] += doubtful
    return list(steps.values())


def _arbiter(records: Records, lot: int) -> Row:
    """The arbiter's figures. Of several corrections to one fruit, the last counts."""
    query = """SELECT count(*) AS cases, count(v.arbiter_case) AS answered,
            coalesce(sum(f.route = 'arbiter'), 0) AS decided_by_it,
            coalesce(sum(v.late), 0) AS late, count(v.variety = c.variety) AS corrected,
            coalesce(sum(v.variety = c.variety), 0) AS agreed_with_correction
        FROM fruit AS f LEFT JOIN verdicts AS v USING (arbiter_case)
        LEFT JOIN (SELECT fruit, variety, max(id) FROM corrections WHERE variety IS NOT NULL
            GROUP BY fruit) AS c ON c.fruit = f.id
        WHERE f.lot = ? AND f.arbiter_case IS NOT NULL"""
    return records.rows(query, lot)[0]
