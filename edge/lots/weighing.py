"""Learns weight from volume, by a few fruit that were weighed together."""

from __future__ import annotations

import json

from edge.errors import InputError
from edge.kinds import kind_of
from edge.store.records import Records
from edge.store.scale import load_densities, save_densities

# Grams a cubic centimetre. Fruit lies well within these, so a figure outside is a mistake.
LEAST_DENSITY, MOST_DENSITY = 0.4, 1.6


def calibrate_weight(records: Records, grams: float, count: int) -> float:
    """Takes the weight of the latest fruit together. Returns its density, for its lot's kind.

    That lot's fruit that has no weight yet is given one.
    """
    latest = records.rows("SELECT * FROM fruit ORDER BY id DESC LIMIT ?", count)
    if len(latest) < count or len({one["lot"] for one in latest}) > 1:
        raise InputError(f"The latest lot with fruit holds fewer than {count}. Run them through.")
    if not all(one["volume_cm3"] for one in latest):
        raise InputError(
            "Not all of these fruit were measured. Calibrate size, and run them through again."
        )
    volume_cm3 = sum(one["volume_cm3"] for one in latest)
    if not LEAST_DENSITY <= (density := round(grams / volume_cm3, 3)) <= MOST_DENSITY:
        raise InputError(
            f"These {count} fruit would weigh about {volume_cm3 * 0.9:,.0f} g. Check the count, "
            "and give their weight together, in grams."
        )
    lot, state = records.lot(latest[0]["lot"]), records.path.parent
    (run,) = records.rows("SELECT settings FROM runs WHERE id = ?", latest[0]["run"])
    origin = json.loads(run["settings"])["origin"]
    kind = lot["recipe"].kind or kind_of(lot["variety"] or "") or ""
    save_densities(state, load_densities(state, origin) | {kind: density}, origin)
    statement = (
        "UPDATE fruit SET weight_g = round(volume_cm3 * ?, 1) WHERE lot = ? AND weight_g IS NULL"
    )
    records.change(statement, density, lot["id"])
    return float(density)
