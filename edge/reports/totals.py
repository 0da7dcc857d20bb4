"""Pack-out over many lots: by grower, by variety, and over a span of dates."""

from __future__ import annotations

from collections import defaultdict
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from typing import Literal

from edge.errors import InputError
from edge.reports.counts import Amount
from edge.store.records import Records, Row

Grouping = Literal["grower", "variety", "grower-and-variety"]


def totals(
    records: Records,
    by: Grouping,
    first: date | None,
    last: date | None,
    zone: tzinfo | None = None,
    *,
    simulated: bool,
) -> list[Row]:
    """Both days count whole, in `zone` or in local time. Growers' capitals count for nothing."""
    if first and last and first > last:
        raise InputError(f"The first day, {first}, is after the last, {last}.")
    from_utc = _start_of(first, zone) if first else ""
    until_utc = _start_of(last + timedelta(days=1), zone) if last and last < date.max else "Z"
    query = """SELECT grower, coalesce(lots.variety, fruit.variety), lot, class, outlet,
            count(*), count(weight_g), total(weight_g)
        FROM lots CROSS JOIN fruit ON fruit.lot = lots.id
        WHERE simulated = ?1 AND opened_utc < ?3 AND decided_utc >= ?2 AND decided_utc < ?3
            AND (SELECT decided_utc FROM fruit WHERE lot = lots.id ORDER BY id DESC LIMIT 1) >= ?2
        GROUP BY lot, 2, 4, 5"""
    names: dict[tuple[str, ...], Row] = {}
    lots, wholes = defaultdict(set), defaultdict[tuple[str, ...], Amount](Amount)
    parts = defaultdict(lambda: defaultdict[tuple[str | None, str], Amount](Amount))  # type: ignore[var-annotated]
    for grower, variety, lot, packed_class, outlet, *sums in records.tuples(
        query, simulated, from_utc, until_utc
    ):
        named = {key: name for key, name in (("grower", grower), ("variety", variety)) if key in by}
        key = tuple(" ".join((name or "").casefold().split()) for name in named.values())
        names.setdefault(key, named)
        lots[key].add(lot)
        wholes[key].add(Amount(*sums))
        parts[key][packed_class, outlet].add(Amount(*sums))
    return [
        names[key]
        | {"lots": len(lots[key]), "fruit": whole.fruit, "kg": whole.within(whole)["kg"]}
        | {
            "pack_out": [
                {"class": packed_class, "outlet": outlet} | part.within(whole)
                for (packed_class, outlet), part in sorted(
                    parts[key].items(), key=lambda one: (one[0][0] is None, str(one[0]))
                )
            ]
        }
        for key, whole in sorted(wholes.items())
    ]


def _start_of(day: date, zone: tzinfo | None) -> str:
    try:
        return datetime.combine(day, time(), zone).astimezone(timezone.utc).isoformat()[:19]
    except (OverflowError, ValueError):
        raise InputError(f"{day} is too far from today. Check the year.") from None
