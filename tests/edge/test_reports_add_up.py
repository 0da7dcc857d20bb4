import csv
import io
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from edge.decision.judge import Judge
from edge.decision.recipe import sorted_by
from edge.recipes import load_recipe
from edge.reports.counts import LotCounts
from edge.reports.figures import lot_figures
from edge.reports.formats import csv_parts
from edge.settings.config import Config
from edge.store.records import Records, fruit_row
from tests.factories import evidence, manifest, measured


@pytest.mark.parametrize("seed", range(12))
def test_every_table_of_a_random_lot_adds_up_to_its_fruit(tmp_path, seed):
    rng, judge = np.random.default_rng(seed), Judge(manifest(), Config())
    recipe = load_recipe(("by-grade", "eu-lemons", "eu-oranges")[seed % 3], tmp_path)
    rows = []
    with closing(Records(tmp_path)) as records, records.writing():
        lot, run = records.open_lot(recipe, {}, simulated=False), records.start_run("a", "b", {})
        so_far = LotCounts(records.lot(lot))
        for _ in range(rng.integers(300)):
            variety, grade = rng.dirichlet([0.1] * 3, 2) + 1e-6
            decision = judge.decide([evidence(variety, grade)], ["late"] * (rng.random() < 0.1))
            diameter_mm = round(rng.uniform(35, 115), 1) if rng.random() < 0.9 else None
            rows.append(
                fruit_row(
                    sorted_by(recipe, measured(decision, diameter_mm=diameter_mm)), lot, run, 1, 0
                )
            )
            records.add("fruit", rows[-1])
            if rng.random() < 0.05:
                so_far.update(records)
        so_far.update(records)
        figures = lot_figures(records, records.lot(lot))
        table = csv.DictReader(io.StringIO("".join(csv_parts(records, records.lot(lot), None))))
    assert [row["outlet"] for row in table] == [row["outlet"] for row in rows]
    assert figures["outlets"] == Counter(row["outlet"] for row in rows)
    grades = +Counter(figures["grades"])
    assert grades.total() == figures["fruit"] == len(rows)
    for parts in (figures["grade_by_size"], figures["trend"]):
        assert sum((Counter(part["grades"]) for part in parts), Counter()) == grades
    assert sum(part["fruit"] for part in figures["pack_out"]) == len(rows)
    assert sum(s["fruit"] for part in figures["pack_out"] for s in part["sizes"]) == len(rows)
    assert sum(cull["fruit"] for cull in figures["culls"]) == sum(bool(r["cull"]) for r in rows)
    assert figures["unsure"] + figures["missed"] == grades["recheck"]
    assert sum(figures["varieties"].values()) == len(rows) - grades["recheck"]
    assert so_far.grades == grades
    assert (so_far.unsure, so_far.missed) == (figures["unsure"], figures["missed"])
    sized = {row["size"]: sum(row["grades"].values()) for row in figures["grade_by_size"]}
    assert {size: of_size.total() for size, of_size in so_far.by_size()} == sized
