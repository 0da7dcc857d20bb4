"""What a summary or a note has to say. Names of lots, growers and blocks are in none of it."""

from __future__ import annotations

import json

from edge.store.records import Row
from edge.types import RECHECK

VERDICTS = {
    "over": "is over its tolerance",
    "undecided": "needs a larger hand check",
    "within": "is within every tolerance that was hand-checked",
    "not hand-checked": "has had no hand check",
}


def percent(count: float, total: float) -> str:
    """Rounding never turns a few into none, or most into all."""
    if 0 < count < total and not 0.0005 <= count / total < 0.9995:
        return "under 0.1%" if count < total / 2 else "over 99.9%"
    return f"{count / max(1, total):.1%}"


def about_lot(figures: Row) -> list[str]:
    total, kind = figures["fruit"], "simulated fruit" if figures["lot"]["simulated"] else "fruit"
    statements = [f"{total:,} {kind} {'was' if total == 1 else 'were'} graded"]
    for grade, count in figures["grades"].items():
        if count:
            fate = "went to recheck" if grade == RECHECK else f"were graded {grade}"
            statements.append(f"{percent(count, total)} {fate}")
    for name in dict.fromkeys(used["class"] for used in figures["tolerances"]):
        verdicts = {used["verdict"] for used in figures["tolerances"] if used["class"] == name}
        statements.append(f"class {name} {next(VERDICTS[v] for v in VERDICTS if v in verdicts)}")
    return statements


def about_fruit(fruit: Row, correction: Row) -> list[str]:
    """A fruit that has been corrected is not said to belong where it went."""
    sized = f" at {fruit['diameter_mm']:.0f} mm" if fruit["diameter_mm"] else ""
    marked = f"the heat map marks {fruit['attention']:.0%} of its picture"
    cold = fruit["attention"] < 0.005
    doubts = ", ".join(json.loads(fruit["doubts"])).replace("_", " ")
    statements = [
        f"the fruit was graded {fruit['grade']} with {fruit['grade_confidence']:.0%} confidence",
        f"it was taken for {fruit['variety']}{sized}",
        "the heat map marks nothing" if cold else f"{marked} as attention, not as damaged area",
    ]
    if fruit["blemish_share"]:
        statements.append(f"{fruit['blemish_share']:.1%} of the skin that was seen is blemished")
    if correction:
        said = " and ".join(correction.values())
        return [*statements, f"it went to {fruit['outlet']} and has since been corrected to {said}"]
    if fruit["outlet"] == RECHECK:
        return [*statements, f"it should be checked by hand ({doubts or 'by the recipe'})"]
    return [*statements, f"it should go to the outlet {fruit['outlet']}"]
