"""A lot's pictured fruit in lists, for people to go through and correct."""

from __future__ import annotations

from typing import Literal, get_args

from edge.store.records import Records, Row

Listed = Literal["unsure", "reject", "passed", "corrected"]
# A corrected fruit stays in its own list too, so that nobody loses their place in it.
_CONDITIONS: dict[str, str] = {
    "unsure": "outlet = 'recheck'",
    "reject": "cull IS NOT NULL",
    "passed": "outlet != 'recheck' AND cull IS NULL",
    "corrected": "id IN (SELECT fruit FROM corrections)",
    "any": "1",
}
LAST = 2**62


def _pictured(listed: Listed | Literal["any"]) -> str:
    return f"""FROM fruit WHERE id IN (SELECT fruit FROM pictures WHERE lot = ?1)
        AND {_CONDITIONS[listed]}"""


def pictured(
    records: Records, lot: int, listed: Listed | Literal["any"], count: int, before: int = LAST
) -> list[Row]:
    """The newest first."""
    query = f"SELECT * {_pictured(listed)} AND id < ?2 ORDER BY id DESC LIMIT ?3"
    return records.rows(query, lot, before, count)


def list_lengths(records: Records, lot: int) -> dict[str, Row]:
    """For each list: its fruit, and how much of that has a picture."""
    names = get_args(Listed)
    sums = ", ".join(f"count(*) FILTER (WHERE {_CONDITIONS[name]})" for name in names)
    ((*in_all,),) = records.tuples(f"SELECT {sums} FROM fruit WHERE lot = ?1", lot)
    ((*shown,),) = records.tuples(f"SELECT {sums} {_pictured('any')}", lot)
    rows = zip(names, in_all, shown, strict=True)
    return {name: {"fruit": fruit, "pictured": kept} for name, fruit, kept in rows}


def place_in_list(records: Records, fruit: Row, listed: Listed) -> Row:
    """Its number from the newest, and its neighbours. It has a place even if it has just left."""
    query = f"""SELECT 1 + count(*) FILTER (WHERE id > ?2) AS number, 1 + count(*) AS "of",
        min(id) FILTER (WHERE id > ?2) AS previous, max(id) FILTER (WHERE id < ?2) AS next
        {_pictured(listed)} AND id != ?2"""
    return records.rows(query, fruit["lot"], fruit["id"])[0]
