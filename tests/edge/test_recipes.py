from dataclasses import replace
from pathlib import Path

import pytest

from edge.decision.judge import Judge
from edge.decision.recipe import refuse_unknown_labels, sorted_by
from edge.errors import ConfigError
from edge.recipes import Recipe, load_recipe, save_recipe
from edge.settings.config import Config
from edge.types import Reading
from tests.factories import GRADES, evidence, manifest, measured

NO_STATE = Path("none")


def fruit(grade="good", mm=70.0, damaged=False, doubts=(), **measures):
    chances = [0.98 if one == grade else 0.01 for one in GRADES]
    decision = Judge(manifest(), Config()).decide([evidence(grade=chances)], doubts)
    if damaged:
        reading = {"damage": Reading("bruised", 1, 0.9, True)}
        decision = replace(decision, counted_as="bad", damaged=True, worst=True, traits=reading)
    return measured(decision, diameter_mm=mm, **measures)


def sorting(recipe, decision, lot_variety=None):
    done = sorted_by(recipe, decision, lot_variety)
    return done.outlet, done.packed_class, done.size, done.cull or done.doubts or None


@pytest.mark.parametrize(
    ("orange", "expected"),
    [
        (fruit(mm=87), ("class-I", "I", "3", None)),
        (fruit("medium", mm=53), ("class-II", "II", "13", None)),
        (fruit(mm=52.9), ("undersize", None, None, "under 53 mm")),
        (fruit("bad", mm=None, decay_share=0.3), ("reject", None, None, "graded bad, with decay")),
        (fruit(mm=87, damaged=True), ("reject", None, "3", "bruised")),
        (fruit(mm=None), ("recheck", None, None, ("size_unknown",))),
        (fruit(mm=87, doubts=["late"]), ("recheck", None, "3", ("late",))),
    ],
    ids=["four codes fit", "least size", "under", "bad", "damaged", "not measured", "doubted"],
)
def test_the_orange_recipe(orange, expected):
    assert sorting(load_recipe("eu-oranges", NO_STATE), orange) == expected


@pytest.mark.parametrize(
    ("area", "length", "red", "variety", "packed_class", "why_not"),
    [
        (100, 20, 0, None, "I", None),
        (101, 12, 0, None, "II", None),
        (60, 21, 0, "Granny-Smith", "II", None),
        (250, 40, 0, None, "II", None),
        (251, 20, 0.9, "Fuji", None, "blemished area over 250 mm²"),
        (90, 41, 0.1, "Fuji", None, "longest blemish over 40 mm"),
        (0, 0, 0.5, "Red-Delicious", "I", None),
        (0, 0, 0.49, "Red-Delicious", "II", None),
        (0, 0, 0.34, "Royal-Gala", "I", None),
        (0, 0, 0.32, "royal gala", "II", None),
        (0, 0, 0.09, "Pink-Lady", "II", None),
        (None, None, None, None, None, ("size_unknown",)),
    ],
)
def test_the_apple_recipe(area, length, red, variety, packed_class, why_not):
    apple = fruit(blemish_mm2=area, longest_blemish_mm=length, red_share=red)
    _, found, _, why = sorting(load_recipe("eu-apples", NO_STATE), apple, variety)
    assert (found, why) == (packed_class, why_not)


@pytest.mark.parametrize(("mm", "code"), [(20, "0"), (20.1, "1"), (57, "6"), (103, "10")])
def test_a_tomato_at_a_border_has_the_smaller_code(mm, code):
    recipe = load_recipe("eu-tomatoes", NO_STATE)
    assert sorting(recipe, fruit(mm=mm, blemish_share=0)) == ("class-I", "I", code, None)
    assert sorting(recipe, fruit(mm=mm))[::3] == ("recheck", ("not_measured",))


def test_an_own_grade_is_an_outlet_and_fits_the_rules_of_what_it_counts_as():
    export = replace(fruit(mm=87), grade="Export")
    assert sorting(load_recipe("by-grade", NO_STATE), export)[0] == "Export"
    assert sorting(load_recipe("eu-oranges", NO_STATE), export)[0] == "class-I"
    assert "Export" not in load_recipe("eu-oranges", NO_STATE).outlets({"Export": "good"})


def test_a_copy_that_keeps_its_name_does_not_pass_for_its_original(tmp_path):
    (tmp_path / "recipes").mkdir()
    for path in (tmp_path / "recipes" / "ours.yaml", tmp_path / "elsewhere.yaml"):
        path.write_text("name: eu-oranges\nrules: [{outlet: other}]")
    assert load_recipe("ours", tmp_path).name == "ours"
    assert load_recipe(str(tmp_path / "elsewhere.yaml"), tmp_path).name == "elsewhere.yaml"


@pytest.mark.parametrize("name", ["by-grade", "eu-apples", "eu-mandarins", "eu-tomatoes"])
def test_a_saved_recipe_reads_back_the_same_and_the_file_before_is_kept(tmp_path, name):
    for strictness in (1, -0.5):
        changed = load_recipe(name, tmp_path).model_copy(update={"strictness": float(strictness)})
        save_recipe(changed, tmp_path)
        assert load_recipe(name, tmp_path).version == changed.version
    (earlier,) = (tmp_path / "recipes" / "earlier").iterdir()
    assert load_recipe(str(earlier), tmp_path).strictness == 1


@pytest.mark.parametrize(("name", "codes"), [("oranges", 14), ("lemons", 8), ("mandarins", 12)])
def test_the_shipped_recipes_name_their_standard(name, codes):
    recipe = load_recipe(f"eu-{name}", NO_STATE)
    assert (recipe.standard, len(recipe.sizes)) == ("EU 2023/2429", codes)
    assert recipe.tolerances["I"] == {"below_class": 0.1, "decayed": 0.01, "wrong_size": 0.1}


def test_numbers_as_names_and_a_windows_editor_change_nothing(tmp_path):
    text = "name: 2027\nsizes: {4: [58, 67]}\nrules:\n  - {size: 4, class: 1, outlet: 7}\n"
    (tmp_path / "own.yaml").write_text(text.replace("\n", "\r\n"), encoding="utf-16")
    recipe = load_recipe(str(tmp_path / "own.yaml"), tmp_path)
    assert sorting(recipe, fruit(mm=60)) == ("7", "1", "4", None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rules: [{clas: I, outlet: a}]", "did you mean class"),
        ("rules: [{size: 9, outlet: a}]", "size 9"),
        ("rules: [{from_mm: 70, below_mm: 060, outlet: a}]", "fits no fruit"),
        ("rules: [{from_mm: , outlet: a}]", "leaves from_mm empty"),
        ('rules: [{outlet: "a\\nb"}]', "cannot be shown"),
        ("rules: [{blemish_share: {max: 5}, outlet: a}]", "5% is 0.05"),
        ("rules: [{weight_g: {min: 9, max: 5}, outlet: a}]", "not over the max"),
        ("rules: [{red_share: {}, outlet: a}]", "needs a min or a max"),
        ("sizes: {1: [70, 60]}", "smaller to the larger"),
        ("tolerances: {I: {decayed: 10}}", "less than or equal to 1"),
    ],
)
def test_a_faulty_recipe_is_named(tmp_path, text, cause):
    (tmp_path / "own.yaml").write_text(f"name: own\n{text}")
    with pytest.raises(ConfigError, match=rf"own\.yaml.*{cause}"):
        load_recipe(str(tmp_path / "own.yaml"), tmp_path)


def test_codes_that_look_like_one_number_stay_apart(tmp_path):
    (tmp_path / "own.yaml").write_text("name: !!bool a\nsizes: {010: [060, 70], 8: [70, 80]}")
    assert load_recipe(str(tmp_path / "own.yaml"), tmp_path).sizes == {
        "010": (60, 70),
        "8": (70, 80),
    }


def test_a_misspelt_label_is_refused():
    recipe = Recipe(name="own", rules=[{"grade": "Bad", "outlet": "waste"}])
    with pytest.raises(ConfigError, match=r"Rule 1 .* grade 'Bad'.* knows bad, good"):
        refuse_unknown_labels(recipe, {"grade": ["good", "bad"]})
