"""A lot's figures, as it was sorted or as another recipe would have sorted it."""

from __future__ import annotations

from edge.reports.counts import SHOWN_GRADE, LotCounts
from edge.reports.replay import Replay, fruit_tables, runs_of
from edge.reports.tolerance import tolerances_used
from edge.store.records import EARLIEST_UTC, Records, Row, lot_as_json
from edge.types import RECHECK

TREND_STEPS = 20
NOTICE = (
    "This report is no conformity certificate. One camera sees neither the underside nor the "
    "inside of a fruit, and measures no juice or sugar."
)


# For each corrected fruit, the last word on its variety and on its grade.
CORRECTED = """(SELECT fruit AS id,
        (SELECT variety FROM corrections WHERE fruit = c.fruit AND variety IS NOT NULL
            ORDER BY id DESC) AS corrected_variety,
        (SELECT grade FROM corrections WHERE fruit = c.fruit AND grade IS NOT NULL
            ORDER BY id DESC) AS corrected_grade
    FROM corrections AS c GROUP BY fruit)"""


def lot_figures(records: Records, lot: Row, replay: Replay | None = None) -> Row:
    recipe, runs = replay.recipe if replay else lot["recipe"], runs_of(records, lot)
    counts, moved = LotCounts(lot), 0
    for fruit in fruit_tables(records, lot, replay) if replay else ():
        counts.add_replayed(fruit)
        moved += int((fruit["outlet"] != fruit["was"]).sum())
    if not replay:
        counts.update(records)
    named = [grade for run in runs for grade in run["settings"].get("labels", {}).get("grade", ())]
    counted_as = {grade: grade for grade in named} | counts.counted_as
    places = list(dict.fromkeys(counted_as.values()))
    grades = [*sorted(counted_as, key=lambda grade: places.index(counted_as[grade])), RECHECK]
    trend = _trend(records, lot["id"])
    checks = records.rows("SELECT * FROM hand_checks WHERE lot = ?", lot["id"])
    return {
        "lot": lot_as_json(lot),
        "recipe": {"name": recipe.name, "version": recipe.version, "standard": recipe.standard},
        "replayed": replay is not None,
        "moved": moved,
        "fruit": counts.outlets.total(),
        "kg": counts.whole.within(counts.whole)["kg"],
        "pack_out": counts.pack_out(recipe.classes),
        "culls": counts.culls(),
        "corrections": _corrections(records, lot["id"]),
        "counted_as": counted_as,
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
    query = f"""SELECT (id - ?2) * ?3 / (?4 - ?2 + 1), iif(outlet = ?5, outlet, {SHOWN_GRADE}),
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


def _corrections(records: Records, lot: int) -> list[Row]:
    query = f"""SELECT outlet, grade, corrected_grade,
            iif(corrected_variety IS NULL, NULL, variety) AS variety, corrected_variety,
            count(*) AS fruit
        FROM {CORRECTED} CROSS JOIN fruit USING (id) WHERE lot = ?
        GROUP BY 1, 2, 3, 4, 5 ORDER BY 6 DESC"""
    return records.rows(query, lot)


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
