"""Teaching grades as the manual has it, with the standard bundle on real photos."""

import json
from collections import Counter

import numpy as np
import pytest

from edge.decision.standards import Examples, Signs, Standard
from edge.media.pictures import pictures_in
from edge.store.lessons import as_ranges
from tests.conftest import Commands
from tests.factories import GRADES

STARTER = ("--bundle", "starter")


def some(photos, split, grade, count, start=0):
    return list(pictures_in(photos / "quality_lemon" / split / grade))[start::2][:count]


def teach(commands, grade, files, *more):
    (lesson,) = commands.json_lines("teach", "lemons", *files, "--grade", grade, *more)
    return lesson


def graded(commands, files, *more):
    lines = commands.json_lines("image", *files, *more)
    return [max(line["fruits"], key=lambda fruit: fruit["score"]) for line in lines]


def standings(commands):
    return [lesson["standing"] for lesson in commands.json_lines("lessons")]


def test_own_grades_from_good_fruit_alone_and_then_with_bad(commands, photos):
    good, bad = some(photos, "val", "good", 12), some(photos, "val", "bad", 12)
    said = commands.run(
        "edge-grade", "teach", "lemons", *some(photos, "train", "good", 25), "--grade", "Export"
    ).stdout
    assert "Lemon, Export (counts as good), from 25 fruit" in said
    assert all(words in said for words in ("bad passed", "good refused", "rechecked", "in force"))
    fruit = graded(commands, [*good, *bad])
    assert Counter(one["outlet"] for one in fruit[:12])["Export"] >= 11
    assert "Export" not in {one["outlet"] for one in fruit[12:]}

    mistaken = teach(commands, "export", some(photos, "train", "bad", 10, start=1))
    assert (mistaken["grade"], mistaken["standing"]) == ("Export", "held")
    juice = teach(commands, "Juice", some(photos, "train", "bad", 10))
    assert (juice["counts_as"], juice["standing"]) == ("bad", "in force")
    assert (juice["effect"]["good"], juice["effect"]["bad"]) == (25, 10)
    # They carry over to another bundle, and through a backup.
    commands.run("edge-grade", "backup", "site.zip")
    commands.run("edge-grade", "restore", "site.zip", "--state", "other")
    fruit = graded(commands, bad, *STARTER, "--state", "other", "--variety", "lemon")
    assert Counter(one["grade"] for one in fruit)["Juice"] >= 10
    assert {one["lessons"] for one in fruit} == {"1,3"}


def test_a_lesson_for_the_worse_is_held_and_each_can_be_undone(commands, photos):
    good = some(photos, "train", "good", 40)
    teach(commands, "good", good[::2], *STARTER)
    harmful = teach(commands, "bad", good[1::2], *STARTER)
    assert harmful["why_held"] == "More good fruit would be kept back."
    for command, after, named in (
        (("take-up", 2), ["in force", "in force"], "1-2"),
        (("roll-back", 1), ["in force", "removed"], "1"),
        (("remove", 1), ["removed", "removed"], None),
    ):
        commands.run("edge-grade", "lesson", *command)
        assert standings(commands) == after
        assert graded(commands, good[:1], *STARTER, "--variety", "Lemon")[0]["lessons"] == named


def test_a_video_teaches_each_of_its_fruit_once(commands, belt_video):
    (lesson,) = commands.json_lines("teach", "Own", belt_video, "--grade", "medium", *STARTER)
    assert lesson["photos"] == 24
    assert not (commands.folder / "state" / "records.sqlite").exists()


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--grade", "recheck"], "outlet for unsure fruit"),
        (["--grade", "good", "--counts-as", "bad"], "good counts as good"),
        (["--grade", "good", "notes.jpg"], "notes.jpg is not a picture"),
        (["--grade", "Export", "--counts-as", "good", "--config", "plc.yaml"], "sorter.outlets"),
    ],
)
def test_a_faulty_lesson_is_refused_and_adds_nothing(commands, photos, more, cause):
    (commands.folder / "notes.jpg").write_text("text")
    (commands.folder / "plc.yaml").write_text("sorter: {modbus_port: 5020}")
    given = ("teach", "Lemon", *some(photos, "val", "good", 2), *more, *STARTER)
    assert cause in commands.run("edge-grade", *given, fails=True).stderr
    assert not (commands.folder / "state" / "lessons").exists()


def test_a_correction_is_a_lesson_and_on_simulated_fruit_counts_for_no_other(tmp_path, photos):
    commands = Commands(tmp_path)
    belt = {"fruit": 3, "variety": "Lemon", "grade": "good", "stops": False, "step_diameters": 0.8}
    (tmp_path / "a.yaml").write_text(json.dumps({"simulator": belt, "variety": "Lemon"}))
    first = commands.json_lines("run", "--config", "a.yaml")[0]
    commands.run("edge-grade", "correct", first["id"], "--grade", "bad")
    again = commands.json_lines("run", "--config", "a.yaml")[0]
    assert (first["outlet"], again["lessons"]) == ("good", "1")
    assert again["grade_confidence"] < first["grade_confidence"] - 0.05
    real = graded(commands, some(photos, "val", "good", 1), *STARTER, "--variety", "Lemon")
    assert real[0]["lessons"] is None
    commands.run("edge-grade", "correct", first["id"], "--withdraw")
    assert standings(commands) == ["removed"]


def test_lessons_are_named_in_ranges():
    assert as_ranges([1, 2, 3, 7, 9, 10]) == "1-3,7,9-10"


def test_one_correction_turns_its_look_alikes_and_no_other_fruit():
    chances, looks = np.tile([0.95, 0.03, 0.02], (2, 1)), np.eye(2)
    signs = Signs(chances, chances, np.zeros(2), np.zeros(2), looks)
    corrected = Examples(signs[[0]], np.array([2]), np.array(["bad"]), np.array([False]))
    alike, other = Standard(corrected, GRADES).grade(signs)[0]
    assert alike[2] > 0.75
    assert other == pytest.approx(chances[1], abs=0.005)
