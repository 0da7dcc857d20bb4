"""Lots and fruit of many sizes and outcomes, for the tests and the benchmark of wording."""

import json
import re

import numpy as np

from edge.reports.statements import VERDICTS, about_fruit, about_lot

GRADE_SETS = (("good", "medium", "bad"), ("good", "bad"), ("Extra", "Class 2", "juice"))


def varied_figures(seed):
    rng = np.random.default_rng(seed)
    grades = (*GRADE_SETS[rng.integers(3)], "recheck")
    counts = rng.multinomial(int(10 ** rng.uniform(1, 5.7)), rng.dirichlet(np.ones(len(grades))))
    classes = ("I", "II")[: rng.integers(3)]
    return {
        "lot": {"simulated": False},
        "fruit": int(counts.sum()),
        "grades": dict(zip(grades, counts.tolist(), strict=True)),
        "tolerances": [{"class": name, "verdict": rng.choice(list(VERDICTS))} for name in classes],
    }


def varied_statements(seed):
    """Of a lot, or for every fourth seed of one fruit."""
    if seed % 4:
        return about_lot(varied_figures(seed))
    rng = np.random.default_rng(seed)
    grade, confidence = str(rng.choice(GRADE_SETS[0])), rng.uniform(0.5, 1)
    sure = confidence > 0.7
    fruit = {"grade": grade, "grade_confidence": confidence, "outlet": grade if sure else "recheck"}
    doubts = json.dumps([] if sure else ["grade_unsure"])
    fruit |= {"attention": rng.random() * (grade != "good"), "doubts": doubts}
    fruit |= {"variety": "Orange", "diameter_mm": rng.uniform(55, 90), "blemish_share": None}
    return about_fruit(fruit, {})


def is_faithful(text, statements):
    """Not the product's guard: each statement once, and no other figure, grade or verdict."""
    rest = text.lower()
    for statement in sorted(statements, key=len, reverse=True):
        if statement.lower() not in rest:
            return False
        rest = rest.replace(statement.lower(), " ", 1)
    return not re.search(r"\d|good|medium|bad|extra|juice|class\b|recheck|within|over\b|\bno", rest)
