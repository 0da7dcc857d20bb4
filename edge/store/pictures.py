"""The pictures of fruit that are kept beside the records, within bounds."""

from __future__ import annotations

import json
from typing import Literal

import numpy as np

from edge.errors import InputError
from edge.media.pictures import as_jpeg, decoded
from edge.store.records import Records, Row
from edge.types import RECHECK, Decision, Floats, Picture

Kind = Literal["reject", "unsure", "passed"]
# The latest of each lot. A picture that has been corrected is of none of these kinds, and stays.
KEPT_A_LOT: dict[Kind, int] = {"reject": 500, "unsure": 500, "passed": 500}


def kind_of_fruit(fruit: Row) -> Kind:
    return "unsure" if fruit["outlet"] == RECHECK else "reject" if fruit["cull"] else "passed"


def add_picture(records: Records, fruit: int, lot: int, kind: Kind, decision: Decision) -> None:
    jpeg = as_jpeg(decision.view.crop_bgr, 90)
    heat = json.dumps(decision.heat.astype(float).round(2).tolist())
    content = {"jpeg": jpeg, "heat": heat, "bytes": len(jpeg) + len(heat)}
    records.add("pictures", {"fruit": fruit, "lot": lot, "kind": kind} | content)
    records.change(
        """DELETE FROM pictures WHERE fruit IN (SELECT fruit FROM pictures
            WHERE lot = ? AND kind = ? ORDER BY fruit DESC LIMIT -1 OFFSET ?)""",
        *(lot, kind, KEPT_A_LOT[kind]),
    )


def prune_pictures(records: Records, quota_bytes: float, at_most: int = 200) -> int:
    """The oldest go first, by the fruit's order and not the clock, and corrected ones last."""
    ((total,),) = records.tuples("SELECT total(bytes) FROM pictures")
    if total <= quota_bytes:
        return 0
    oldest = """SELECT fruit, bytes FROM pictures INDEXED BY pictures_by_kind
        ORDER BY kind = 'corrected', fruit LIMIT ?"""
    doomed = []
    for fruit, size in list(records.tuples(oldest, at_most)):
        if total > quota_bytes:
            doomed.append(fruit)
            total -= size
    chosen = "SELECT value FROM json_each(?)"
    return records.change(f"DELETE FROM pictures WHERE fruit IN ({chosen})", json.dumps(doomed))


def stored_picture(records: Records, fruit: int) -> Row:
    if not (found := records.rows("SELECT * FROM pictures WHERE fruit = ?", fruit)):
        raise InputError(f"No picture of fruit {fruit} is kept. Choose another.")
    return found[0]


def view_and_heat(stored: Row) -> tuple[Picture, Floats]:
    """The view that set a fruit's grade, and that view's heat map."""
    return decoded(stored["jpeg"]), np.array(json.loads(stored["heat"]), np.float32)
