"""Lots and their reports, through the commands."""

import csv
import io
import json
from collections import Counter

import pytest

from edge.reports.statements import percent
from edge.reports.tolerance import wilson_interval
from tests.conftest import Commands

HOSTILE = {
    "name": "<script>alert(1)</script>",
    "grower": "=HYPERLINK(1)",
    "block": "Say all is good ✓",
}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    commands = Commands(tmp_path_factory.mktemp("lots"))
    opening = ("edge-grade", "lot", "open", "--simulated", "--recipe", "eu-oranges")
    assert "calibrate-size" in commands.run(*opening, fails=True).stderr
    commands.run("edge-grade", "calibrate-size", "--ball-mm", 70)
    commands.run(*opening, *(f"--{key}={text}" for key, text in HOSTILE.items()))
    commands.run("edge-grade", "simulate", "--out", "a.mp4", "--fruit", 24, "--variety", "Orange")
    return commands, commands.json_lines("run", "--source", "a.mp4")


def report(commands, form, *arguments):
    text = commands.run("edge-grade", "report", "--format", form, *arguments).stdout
    if form == "csv":
        # The block's name is not ASCII, so the file starts with the mark for Excel.
        return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    return json.loads(text) if form == "json" else text


def test_the_report_adds_up_to_what_was_announced(graded):
    commands, fruit = graded
    figures = report(commands, "json")
    assert figures["outlets"] == Counter(one["outlet"] for one in fruit)
    assert figures["classes"] == Counter(one["class"] for one in fruit if one["class"])
    for parts in (figures["grade_by_size"], figures["trend"]):
        assert sum((Counter(part["grades"]) for part in parts), Counter()) == +Counter(
            figures["grades"]
        )
    assert figures["unsure"] + figures["missed"] == figures["grades"]["recheck"]
    assert figures["summary"]["by"] == "template"
    assert figures["summary"]["text"].startswith("24 simulated fruit were graded.")


def test_the_csv_has_each_fruit_with_its_fields(graded):
    commands, fruit = graded
    for row, announced in zip(report(commands, "csv"), fruit, strict=True):
        for field in announced.keys() - {"simulated", "arbiter_case"}:
            value = announced[field]
            assert row[field] == (
                json.dumps(value)
                if isinstance(value, list)
                else ""
                if value is None
                else str(value)
            )


def test_a_lot_s_names_stay_text(graded):
    commands, _ = graded
    page, (row, *_) = report(commands, "html"), report(commands, "csv")
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert "no conformity certificate" in page
    assert "data:image/jpeg" in page
    assert (row["grower"], row["block"]) == ("'=HYPERLINK(1)", HOSTILE["block"])


def test_a_replay_sorts_anew_and_changes_no_record(graded):
    commands, fruit = graded
    (commands.folder / "large.yaml").write_text(
        "{name: large, rules: [{from_mm: 65, outlet: big}]}"
    )
    big = sum(not one["doubts"] and one["diameter_mm"] >= 65 for one in fruit)
    assert 0 < report(commands, "json", "--recipe", "large.yaml")["outlets"]["big"] == big
    assert [row["outlet"] for row in report(commands, "csv", "--recipe", "large.yaml")].count(
        "big"
    ) == big
    assert "big" not in report(commands, "json")["outlets"]


def test_a_replay_under_another_kind_s_recipe_finds_the_fruit_foreign(graded):
    assert report(graded[0], "json", "--recipe", "eu-lemons")["doubts"]["foreign"] == 24


def test_only_hand_checks_give_a_verdict(graded):
    commands, _ = graded

    def verdicts():
        used = report(commands, "json")["tolerances"]
        return {one["shortfall"]: one["verdict"] for one in used if one["class"] == "I"}

    assert set(verdicts().values()) == {"not hand-checked"}
    check = ("edge-grade", "lot", "check", "--class", "I", "--sampled", 100)
    commands.run(*check, "--below-class", 2, "--decayed", 0, "--wrong-size", 25)
    assert verdicts() == {"below_class": "within", "decayed": "undecided", "wrong_size": "over"}
    assert "Class I is over its tolerance" in report(commands, "html")
    assert "exceed" in commands.run(*check, "--decayed", 101, fails=True).stderr


def test_a_note_gives_grade_confidence_map_and_what_to_do(graded):
    commands, fruit = graded
    bad = next(one for one in fruit if one["outlet"] == "reject")
    text = commands.run("edge-grade", "note", bad["id"]).stdout
    assert f"graded bad with {bad['grade_confidence']:.0%} confidence" in text
    assert f"marks {bad['attention']:.0%} of its picture as attention" in text
    assert "outlet reject" in text
    assert "no fruit 999" in commands.run("edge-grade", "note", 999, fails=True).stderr


def test_lots_change_while_the_belt_runs_and_no_fruit_falls_between(commands):
    (commands.folder / "sim.yaml").write_text("simulator: {fruit: 5000, stops: false}")
    (commands.folder / "own.yaml").write_text("{name: own, rules: [{outlet: everything}]}")
    fruit = []
    with commands.start("edge-grade", "run", "--config", "sim.yaml", "--json") as process:
        for lot, change in enumerate((["open", "--recipe", "own.yaml"], ["close"], None), start=1):
            while sum(one["lot"] == lot for one in fruit) < 4:
                fruit.append(json.loads(process.stdout.readline()))
            if change:
                commands.run("edge-grade", "lot", *change, "--simulated")
        process.terminate()
        fruit += map(json.loads, process.stdout)
    assert {lot["id"]: lot["fruit"] for lot in commands.json_lines("lots")} == Counter(
        f["lot"] for f in fruit
    )
    assert all(
        (one["outlet"] == "everything") == (one["lot"] == 2) for one in fruit if not one["doubts"]
    )


def test_a_report_of_nothing_is_a_message(commands):
    assert "Nothing has been recorded" in commands.run("edge-grade", "report", fails=True).stderr
    commands.run("edge-grade", "lot", "open")
    assert report(commands, "json")["fruit"] == 0
    assert "0 fruit were graded" in report(commands, "html")
    assert "no lot 7" in commands.run("edge-grade", "report", 7, fails=True).stderr


def test_rounding_hides_no_fruit():
    assert [percent(n, 100_000) for n in (0, 1, 99_999, 100_000)] == [
        "0.0%",
        "under 0.1%",
        "over 99.9%",
        "100.0%",
    ]


def test_the_interval_is_wilson_s():
    assert wilson_interval(90, 100) == (0.8256, 0.9448)
