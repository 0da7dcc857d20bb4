import csv
import io
import json
from contextlib import closing
from datetime import date, timedelta, timezone

import numpy as np
import pytest

from edge.decision.declaring import lot_terms
from edge.decision.judge import Judge
from edge.decision.recipe import sorted_by
from edge.errors import InputError
from edge.lots.corrections import correct_fruit, withdraw_correction
from edge.lots.weighing import calibrate_weight
from edge.recipes import Recipe
from edge.reports.figures import lot_figures
from edge.reports.formats import as_html, csv_parts
from edge.reports.replay import Replay, fruit_tables
from edge.reports.totals import totals
from edge.settings.config import Config, DecisionConfig
from edge.store.records import Records, fruit_row
from tests.factories import GRADES, VARIETIES, evidence, manifest, measured

PLAIN = Recipe(name="plain")
DECIDED = ("grade", "counted_as", "outlet", "class", "size", "cull")


@pytest.fixture
def records(tmp_path):
    with closing(Records(tmp_path)) as records:
        yield records


def decided(seed, recipe, thresholds=None, count=200):
    """The same random fruit for one seed, as the line decides it."""
    rng, judge = np.random.default_rng(seed), Judge(manifest(), Config(decision=thresholds))
    for _ in range(count):
        variety = rng.dirichlet([0.2] * 3) + 1e-6
        views = [
            evidence(variety, rng.dirichlet([0.3] * 3) + 1e-6) for _ in range(rng.integers(1, 4))
        ]
        terms = lot_terms(None, recipe, VARIETIES)
        decision = judge.decide(views, ["late"] * (rng.random() < 0.05), terms)
        measures = {"diameter_mm": rng.integers(45, 95), "blemish_share": rng.integers(12) / 100}
        kept = {name: float(value) for name, value in measures.items() if rng.random() < 0.95}
        yield sorted_by(recipe, measured(decision, volume_cm3=200, **kept))


def stored(records, decisions, recipe=PLAIN, **details):
    calibration = Judge(manifest(), Config()).calibration.model_dump(mode="json")
    labels = {"grade": GRADES, "variety": VARIETIES}
    settings = {"calibration": calibration, "labels": labels, "origin": "camera"}
    with records.writing():
        lot = records.open_lot(recipe, details, simulated=False)
        run = records.start_run("a", "b", settings)
        for decision in decisions:
            records.add("fruit", fruit_row(decision, lot, run, 1, 0))
    return records.lot(lot)


@pytest.mark.parametrize("seed", range(8))
def test_a_replay_decides_as_the_line_would_have(records, seed):
    rng = np.random.default_rng(seed)
    rules = [
        {"grade": "bad", "outlet": "waste"},
        {"below_mm": int(rng.integers(50, 60)), "outlet": "small"},
        {"grade": "good", "blemish_share": {"max": 0.03}, "class": "I", "outlet": "first"},
        {"blemish_share": {"max": rng.integers(4, 10) / 100}, "class": "II", "outlet": "second"},
    ]
    floor = rng.uniform(0.4, 0.95) if seed % 2 else None
    sizes = {"a": (50, 70), "b": (65, 90)}
    recipe = Recipe(
        name="a",
        rules=rules,
        sizes=sizes,
        strictness=rng.uniform(-4, 4),
        min_grade_confidence=floor,
    )
    thresholds = DecisionConfig(min_confidence=rng.uniform(0.3, 0.9), min_grade_confidence=0.7)
    lot = stored(records, decided(seed, PLAIN))
    (table,) = fruit_tables(records, lot, Replay(recipe, thresholds))
    live = list(decided(seed, recipe, thresholds))
    for name in DECIDED:
        assert table[name].tolist() == [one.as_json()[name] for one in live]
    assert [set(json.loads(text)) for text in table["doubts"]] == [set(one.doubts) for one in live]
    again = lot_figures(records, stored(records, live, recipe))
    replayed = lot_figures(records, lot, Replay(recipe, thresholds))
    for name in ("grades", "outlets", "pack_out", "doubts", "grade_by_size"):
        assert json.dumps(replayed[name], sort_keys=True) == json.dumps(again[name], sort_keys=True)


def test_a_lot_s_own_recipe_moves_nothing_and_a_stricter_one_passes_less(records):
    lot = stored(records, decided(0, PLAIN))
    assert lot_figures(records, lot, Replay(PLAIN))["moved"] == 0
    replays = (Replay(Recipe(name="a", strictness=strictness)) for strictness in (-3, 0, 3))
    lenient, usual, strict = (lot_figures(records, lot, one)["grades"]["good"] for one in replays)
    assert lenient > usual > strict


def test_a_limit_on_what_was_never_measured_is_refused(records):
    heavy = Recipe(name="heavy", rules=[{"weight_g": {"min": 100}, "outlet": "a"}])
    with pytest.raises(InputError, match="sorts by weight, and lot 1 was not measured"):
        lot_figures(records, stored(records, decided(0, PLAIN)), Replay(heavy))


def test_weighing_a_few_gives_the_lot_its_kilograms(records):
    lot = stored(records, decided(0, PLAIN, count=50))
    assert lot_figures(records, lot)["kg"] is None
    with pytest.raises(InputError, match="would weigh about 1,800 g"):
        calibrate_weight(records, 1.9, 10)
    assert calibrate_weight(records, 1900, 10) == 0.95
    figures = lot_figures(records, lot)
    assert figures["kg"] == pytest.approx(sum(part["kg"] for part in figures["pack_out"])) == 9.5


def test_corrections_and_accents_reach_the_report_and_the_csv(records):
    lot = stored(records, decided(0, PLAIN, count=5), grower="Muñoz", variety="Lemon")
    for fruit, variety, grade in ((1, None, "bad"), (1, "lime", "good"), (2, None, "bad")):
        correct_fruit(records, fruit, variety, grade)
    withdraw_correction(records, 2)
    content = "".join(csv_parts(records, lot, None)).encode()
    assert content.startswith(b"\xef\xbb\xbfid,")
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    said = [(row["corrected_variety"], row["corrected_grade"]) for row in rows[:2]]
    assert said == [("Lime", "good"), ("", "")]
    assert (rows[0]["grower"], rows[0]["lot_variety"]) == ("Muñoz", "Lemon")
    page = as_html(
        records, lot_figures(records, lot) | {"summary": {}}, timezone(timedelta(hours=2))
    )
    assert "→ Lime" in page
    assert "UTC+02:00" in page


def test_totals_join_a_grower_s_lots_on_the_days_asked_for(records):
    for grower, day in (("Hill", "03T22:30"), ("hill ", "04T12:00"), ("Dale", "04T12:00")):
        lot = stored(records, decided(0, PLAIN, count=10), grower=grower, variety="Lemon")["id"]
        records.change("UPDATE lots SET opened_utc = ? WHERE id = ?", f"2027-01-{day}", lot)
        records.change("UPDATE fruit SET decided_utc = ? WHERE lot = ?", f"2027-01-{day}", lot)

    def on_the_fourth(by, hours):
        day, zone = date(2027, 1, 4), timezone(timedelta(hours=hours))
        return [
            (one[by], one["fruit"]) for one in totals(records, by, day, day, zone, simulated=False)
        ]

    assert on_the_fourth("grower", 0) == [("Dale", 10), ("hill ", 10)]
    assert on_the_fourth("grower", 2) == [("Dale", 10), ("Hill", 20)]
    assert on_the_fourth("variety", 2) == [("Lemon", 30)]
    assert totals(records, "grower", None, None, simulated=True) == []
