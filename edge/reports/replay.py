"""Decides a stored lot's fruit again, under another recipe, strictness or thresholds."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from edge.decision.grading import worst_view_grades
from edge.decision.recipe import RECIPE_DOUBTS, refuse_unknown_labels, sort
from edge.errors import InputError
from edge.kinds import near_relatives
from edge.recipes import Recipe
from edge.settings.config import DecisionConfig
from edge.store.lessons import LessonBook
from edge.store.records import Records, Row
from edge.types import MEASURES, Mask, Table

ROWS_A_TABLE = 5000
DECIDED_BY = (
    *("id", "run", "variety", "kind", "confidence", "gap", "route", "grade", "counted_as"),
    *("grade_confidence", "grade_chances", "grade_names", "damaged", "ripeness", "damage"),
    *("doubts", "outlet", "diameter_mm", "weight_g", "blemish_share", "decay_share"),
)


@dataclass(frozen=True)
class Replay:
    recipe: Recipe
    # A threshold that is not set stays as each fruit's run had it.
    decision: DecisionConfig = field(default_factory=DecisionConfig)


def runs_of(records: Records, lot: Row) -> list[Row]:
    query = "SELECT * FROM runs WHERE id IN (SELECT DISTINCT run FROM fruit WHERE lot = ?)"
    runs = records.rows(query, lot["id"])
    return [run | {"settings": json.loads(run["settings"])} for run in runs]


def fruit_tables(
    records: Records,
    lot: Row,
    replay: Replay | None,
    columns: Sequence[str] = (),
    rows: int = ROWS_A_TABLE,
) -> Iterator[Table]:
    """A lot's fruit in its order, some at a time, as it was decided or as the replay decides it."""
    settings = {run["id"]: run["settings"] for run in runs_of(records, lot)} if replay else {}
    if replay and settings:
        _refuse_unusable(records, lot, replay.recipe, settings)
    needed = (*DECIDED_BY, *replay.recipe.limited) if replay else ()
    names, last = list(dict.fromkeys(("id", *columns, *needed))), 0
    query = f"SELECT {', '.join(names)} FROM fruit WHERE lot = ? AND id > ? ORDER BY id LIMIT ?"
    # A query for each table. One left open by a stalled reader would let SQLite's log grow.
    while found := records.all_tuples(query, lot["id"], last, rows):
        table, last = dict(zip(names, np.array(found, object).T, strict=True)), found[-1][0]
        yield _replayed(table, lot, replay, settings) if replay else table


def _refuse_unusable(records: Records, lot: Row, recipe: Recipe, settings: dict[int, Row]) -> None:
    lessons = LessonBook(records.path.parent).all()
    more = {"own_grade": {one.grade for one in lessons if one.grade}, "measure": MEASURES}
    for labels in (one["labels"] for one in settings.values() if "labels" in one):
        refuse_unknown_labels(recipe, labels | more)
    for name in (*["diameter_mm"] * recipe.needs_size, *recipe.limited):
        query = f"SELECT id FROM fruit WHERE lot = ? AND {name} IS NOT NULL LIMIT 1"
        if not records.rows(query, lot["id"]):
            words = "size" if name == "diameter_mm" else MEASURES[name][0]
            raise InputError(
                f"{recipe.name} sorts by {words}, and lot {lot['id']} was not measured for it."
            )


def coded(values: Mask) -> tuple[list[object], Mask]:
    """The different values, and each one's number among them."""
    listed = values.tolist()
    numbers = {value: number for number, value in enumerate(dict.fromkeys(listed))}
    return list(numbers), np.fromiter(map(numbers.__getitem__, listed), int, len(listed))


def _replayed(stored: Table, lot: Row, replay: Replay, settings: dict[int, Row]) -> Table:
    fruit = {name: column.copy() for name, column in stored.items()}
    fruit |= {"damaged": stored["damaged"].astype(bool), "worst": np.zeros(len(fruit["id"]), bool)}
    texts, numbers = coded(stored["doubts"])
    listed = [json.loads(str(text)) for text in texts]
    # Whether each fruit has each doubt. A missing measure is for the new recipe to find.
    doubts = {
        doubt: np.array([doubt in some for some in listed])[numbers]
        for doubt in (
            *(d for some in listed for d in some),
            "grade_unsure",
            "variety_unsure",
            "foreign",
        )
        if doubt not in RECIPE_DOUBTS
    }
    runs = stored["run"].astype(int)
    for run in np.unique(runs).tolist():
        _regrade(fruit, doubts["grade_unsure"], runs == run, settings[run], replay)
        if not (lot["variety"] or lot["recipe"].kind):
            _reroute(fruit, doubts["variety_unsure"], runs == run, settings[run], replay.decision)
    if kind := replay.recipe.kind:
        kinds, numbers = coded(stored["kind"])
        doubts["foreign"] |= np.array([k not in (None, *near_relatives(kind)) for k in kinds])[
            numbers
        ]
    measures = {name: stored[name].astype(float) for name in MEASURES if name in stored}
    doubted = {"doubted": np.logical_or.reduce(list(doubts.values()))}
    found = sort(replay.recipe, fruit | measures | doubted, lot["variety"])
    doubts |= {doubt: found.unmeasured == doubt for doubt in RECIPE_DOUBTS}
    sorting = {"outlet": found.outlet, "class": found.packed_class, "size": found.size}
    return (
        fruit | sorting | {"cull": found.cull, "doubts": _as_json(doubts), "was": stored["outlet"]}
    )


def _regrade(fruit: Table, unsure: Mask, of_run: Mask, settings: Row, replay: Replay) -> None:
    """Fruit that was recorded without its chances keeps its grade, and only meets a new floor."""
    grades = np.array(settings.get("labels", {}).get("grade", ["?"]), object)
    heads = settings.get("calibration", {}).get("heads", {})
    floors = (replay.recipe.min_grade_confidence, replay.decision.min_grade_confidence)
    floors += tuple(head["min_confidence"] for head in heads.values())  # type: ignore[assignment]
    lone = replay.decision.lone_view_confidence
    if lone == DecisionConfig().lone_view_confidence:
        lone = settings.get("decision", {}).get("lone_view_confidence", lone)
    lengths = np.array([len(blob or b"") for blob in fruit["grade_chances"].tolist()]) * of_run
    for length in set(np.unique(lengths).tolist()) - {0} if len(grades) > 1 else ():
        rows = np.flatnonzero(lengths == length)
        chances = np.frombuffer(b"".join(fruit["grade_chances"][rows]), "<f4")
        found = worst_view_grades(
            chances.reshape(len(rows), -1, len(grades)), lone, replay.recipe.strictness
        )
        texts, numbers = coded(fruit["grade_names"][rows])
        names = np.array([json.loads(str(text)) if text else grades for text in texts], object)
        fruit["grade"][rows] = names[numbers, found.rank]
        fruit["counted_as"][rows] = grades[np.where(fruit["damaged"][rows], -1, found.rank)]
        fruit["grade_confidence"][rows] = found.confidence
    fruit["worst"][of_run] = (fruit["counted_as"] == grades[-1])[of_run]
    if (floor := next((one for one in floors if one is not None), None)) is not None:
        unsure[of_run] = (fruit["grade_confidence"].astype(float) < floor)[of_run]


def _reroute(
    fruit: Table, unsure: Mask, of_run: Mask, settings: Row, decision: DecisionConfig
) -> None:
    """A mixed lot's fruit that was routed on the thresholds of variety, under other ones."""
    chosen = decision.model_dump(include={"min_confidence", "min_gap"}, exclude_none=True)
    if not chosen or not (before := settings.get("calibration")):
        return
    confidence, gap = fruit["confidence"].astype(float), fruit["gap"].astype(float)
    was_under, under = (
        (confidence < limits["min_confidence"]) | (gap < limits["min_gap"])
        for limits in (before, before | chosen)
    )
    routed = of_run & (fruit["route"] != "gallery") & (fruit["route"] != "arbiter")
    # One that was doubted above the thresholds was doubted for another reason.
    unsure[routed] = (under | (unsure & ~was_under))[routed]


def _as_json(doubts: dict[str, Mask]) -> Mask:
    bits = np.sum([holds << np.int64(bit) for bit, holds in enumerate(doubts.values())], axis=0)
    sets, numbers = np.unique(bits, return_inverse=True)
    lists = ([d for bit, d in enumerate(doubts) if one >> bit & 1] for one in sets.tolist())
    return np.asarray(np.array([json.dumps(some) for some in lists], object)[numbers])
