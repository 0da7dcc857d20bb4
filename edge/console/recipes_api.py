"""Recipes: trying one on a stored lot, and saving it."""

from __future__ import annotations

import numpy as np
from fastapi import APIRouter

from edge.console.context import Number, OpenRecords, WithContext
from edge.errors import InputError
from edge.lots.actions import check_lot
from edge.recipes import Recipe, refuse_mistakes, save_recipe
from edge.reports.counts import LotCounts
from edge.reports.replay import Replay, fruit_tables
from edge.store.records import Row

router = APIRouter(prefix="/api", tags=["recipes"])

SHOWN_MOVED = 18


@router.get("/recipes/{name}")
def recipe(context: WithContext, name: str) -> Row:
    """A recipe as its file would state it, and its version."""
    found = context.recipe(name)
    return {"recipe": found.stated(), "version": found.version}


@router.post("/recipes", status_code=201)
def save(context: WithContext, new: Recipe) -> Row:
    """Saves a new version under its name. The open lot keeps its own, and the next gets this."""
    refuse_mistakes(new, new.name)
    check_lot(
        context.config, context.manifest, new, {"variety": None}, context.station.lots.current.scale
    )
    if new.name not in context.named_recipes():
        raise InputError("This recipe is a file outside the state folder. Change it there.")
    save_recipe(new, context.state)
    return recipe(context, new.name)


@router.post("/lots/{lot}/trial")
def try_recipe(context: WithContext, records: OpenRecords, lot: Number, tried: Recipe) -> Row:
    """The pack-out that a lot would have had by this recipe, and the fruit that changes outlet."""
    refuse_mistakes(tried, tried.name)
    with records.snapshot():
        stored, moved = records.lot(lot), list[Row]()
        with context.counts(records, stored) as counts:
            as_sorted = counts.pack_out(stored["recipe"].classes)
        counts, count = LotCounts(stored), 0
        pictured = [f for (f,) in records.tuples("SELECT fruit FROM pictures WHERE lot = ?", lot)]
        for fruit in fruit_tables(records, stored, Replay(tried, context.config.decision)):
            counts.add_replayed(fruit)
            count += int((moves := fruit["outlet"] != fruit["was"]).sum())
            rows = np.flatnonzero(moves & np.isin(fruit["id"].astype(int), pictured))
            moved += [{key: fruit[key][row] for key in ("id", "was", "outlet")} for row in rows]
        # Spread over the lot, and not only its end.
        shown = moved[:: max(1, len(moved) // SHOWN_MOVED)][:SHOWN_MOVED]
        return {
            "fruit": counts.whole.fruit,
            "as_sorted": as_sorted,
            "pack_out": counts.pack_out(tried.classes),
            "moved": count,
            "pictured": [one for one in shown if context.offered.offer(records, one["id"])],
        }
