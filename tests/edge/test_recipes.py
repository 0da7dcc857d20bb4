from pathlib import Path

import pytest

from edge.decision.recipe import refuse_unknown_labels, sort
from edge.errors import ConfigError
from edge.recipes import Recipe, load_recipe
from edge.types import Measured, Sorting

NO_STATE = Path("none")


def orange(grade="good", mm=70.0, counted_as=None, doubted=False):
    return Measured("Orange", "orange", grade, counted_as or grade, None, None, mm, doubted)


@pytest.mark.parametrize(
    ("fruit", "sorting"),
    [
        (orange(mm=87), Sorting("class-I", "I", "3")),
        (orange("medium", mm=53), Sorting("class-II", "II", "13")),
        (orange(mm=52.9), Sorting("undersize", None, None)),
        (orange("bad", mm=None), Sorting("reject", None, None)),
        (orange(mm=87, counted_as="bad"), Sorting("reject", None, "3")),
        (orange(mm=None), Sorting("recheck", None, None, size_unknown=True)),
        (orange(mm=87, doubted=True), Sorting("recheck", None, "3")),
    ],
    ids=["four codes fit", "least size", "under", "bad", "damaged", "not measured", "doubted"],
)
def test_the_orange_recipe(fruit, sorting):
    assert sort(load_recipe("eu-oranges", NO_STATE), fruit) == sorting


@pytest.mark.parametrize(("name", "codes"), [("oranges", 14), ("lemons", 8), ("mandarins", 12)])
def test_the_shipped_recipes_name_their_standard(name, codes):
    recipe = load_recipe(f"eu-{name}", NO_STATE)
    assert (recipe.standard, len(recipe.sizes)) == ("EU 2023/2429", codes)
    assert recipe.tolerances["I"] == {"below_class": 0.1, "decayed": 0.01, "wrong_size": 0.1}


def test_numbers_as_names_and_a_windows_editor_change_nothing(tmp_path):
    text = "name: 2027\nsizes: {4: [58, 67]}\nrules:\n  - {size: 4, class: 1, outlet: 7}\n"
    (tmp_path / "own.yaml").write_text(text.replace("\n", "\r\n"), encoding="utf-16")
    assert sort(load_recipe(str(tmp_path / "own.yaml"), tmp_path), orange(mm=60)) == Sorting(
        "7", "1", "4"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rules: [{clas: I, outlet: a}]", "did you mean class"),
        ("rules: [{size: 9, outlet: a}]", "size 9"),
        ("rules: [{from_mm: 70, below_mm: 060, outlet: a}]", "fits no fruit"),
        ("rules: [{from_mm: , outlet: a}]", "leaves from_mm empty"),
        ('rules: [{outlet: "a\\nb"}]', "cannot be shown"),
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
