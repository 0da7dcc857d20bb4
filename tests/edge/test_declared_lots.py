"""Kinds, declared varieties and the doubts that matter, on what an encoder might say."""

from pathlib import Path

import numpy as np
import pytest

from edge.decision.declaring import lot_terms
from edge.decision.gallery import References
from edge.decision.judge import Judge
from edge.errors import InputError
from edge.kinds import all_kinds, kind_of
from edge.recipes import Recipe, load_recipe
from edge.runtime.bundle import Bundle
from edge.runtime.manifest import Calibration, GalleryCalibration, Head, Heads, Kind
from edge.settings.config import Config
from edge.standard.assembly import PARTS
from edge.types import Declared, Evidence
from tests.factories import manifest, view

KINDS = {
    "apple": Kind(varieties=("Apple", "Granny-Smith"), smooth=True),
    "orange": Kind(varieties=("Orange",), smooth=True),
    "mandarin": Kind(varieties=("Mandarin",), smooth=True),
    "avocado": Kind(varieties=("Avocado",)),
}
VARIETIES = tuple(name for kind in KINDS.values() for name in kind.varieties)
BY_GRADE = Recipe(name="by-grade")
ORANGES = load_recipe("eu-oranges", Path("none"))
GRANNIES_APART = Recipe(name="own", rules=[{"variety": "Granny-Smith", "outlet": "green"}])
CLEAN, SPOTTED = (0.98, 0.01, 0.01), (0.05, 0.9, 0.05)


def decide(shares, typed=None, recipe=BY_GRADE, decay=-5, grade=CLEAN, lesson=None, looks=(0, 1)):
    logits, fruit, decayed, embedding = (
        Head(model="member0", output=name) for name in ("logits", "fruit", "decay", "embedding")
    )
    bundle = manifest(
        members=1,
        varieties=VARIETIES,
        kinds=KINDS,
        heads=Heads(variety=(logits,), fruit=(fruit,), gallery=(embedding,), decay=decayed),
        calibration=Calibration(
            min_confidence=0.7,
            min_guess_confidence=0.6,
            foreign_odds=3,
            gallery=GalleryCalibration(floor=-1, reach=0.3),
        ),
    )
    said = {
        "logits": np.log([shares.get(name, 1e-6) for name in VARIETIES]),
        "fruit": 5,
        "decay": decay,
        "embedding": np.array(looks, float),
    }
    outputs = {"member0": said, "grade": {"logits": np.log(grade), "heat": np.zeros(4, "f4")}}
    taught = References.none(np.zeros(2)).adding([(lesson, np.eye(2)[[0, 0]])] if lesson else [])
    terms = lot_terms(typed, recipe, [*VARIETIES, *taught.varieties])
    return Judge(bundle, Config(), taught).decide([Evidence(view(), True, outputs)], (), terms)


def named(decision):
    return decision.kind, decision.variety, decision.route, decision.doubts


SOME_APPLE = {"Apple": 0.45, "Granny-Smith": 0.55}
SOME_CITRUS = {"Orange": 0.55, "Mandarin": 0.45}
UNSURE = ("variety_unsure",)


@pytest.mark.parametrize(
    ("shares", "recipe", "expected"),
    [
        (SOME_APPLE, BY_GRADE, ("apple", "Apple", "direct", ())),
        ({"Granny-Smith": 1}, BY_GRADE, ("apple", "Granny-Smith", "direct", ())),
        (SOME_APPLE, GRANNIES_APART, ("apple", "Apple", "unsure", UNSURE)),
        (SOME_CITRUS, BY_GRADE, ("orange", "Orange", "guess", ())),
        ({"Orange": 0.55, "Apple": 0.45}, BY_GRADE, ("orange", "Orange", "unsure", UNSURE)),
    ],
)
def test_in_a_mixed_lot_only_a_doubt_that_matters_is_rechecked(shares, recipe, expected):
    assert named(decide(shares, recipe=recipe)) == expected


@pytest.mark.parametrize(
    ("shares", "typed", "recipe", "expected"),
    [
        (SOME_CITRUS, "mandarins", BY_GRADE, ("mandarin", "Mandarin", "direct", ())),
        (SOME_CITRUS, " CLEMENTINE", BY_GRADE, ("mandarin", "Clementine", "direct", ())),
        (SOME_CITRUS, "Valencia Late", ORANGES, ("orange", "Valencia Late", "direct", ())),
        (SOME_APPLE, "granny smith", BY_GRADE, ("apple", "Granny-Smith", "direct", ())),
        (SOME_APPLE, None, ORANGES, ("apple", "Apple", "direct", ("foreign",))),
        (SOME_CITRUS, "apple", BY_GRADE, ("orange", "Orange", "unsure", ("foreign",))),
        ({"Orange": 1}, "Mandarin", BY_GRADE, ("orange", "Orange", "direct", ("foreign",))),
    ],
)
def test_a_declared_variety_binds(shares, typed, recipe, expected):
    decision = decide(shares, typed, recipe)
    assert named(decision) == expected
    assert decision.outlet == ("recheck" if decision.doubts else "good")


@pytest.mark.parametrize(
    ("typed", "recipe", "cause"),
    [
        ("Mandrin", BY_GRADE, "names no one kind"),
        ("apples and oranges", BY_GRADE, "names no one kind"),
        ("Gala", ORANGES, "is for the kind orange"),
        ("Strawberry", BY_GRADE, "knows no strawberry"),
        ("apple " * 20, BY_GRADE, "up to 60"),
    ],
)
def test_a_declaration_that_could_not_be_held_to_is_refused(typed, recipe, cause):
    with pytest.raises(InputError, match=cause):
        lot_terms(typed, recipe, VARIETIES)


def test_a_taught_name_of_no_known_kind_can_be_declared():
    assert lot_terms("medlar", BY_GRADE, ["Medlar"]).declared == Declared("Medlar", None)
    fits, other = (
        decide(SOME_APPLE, "medlar", lesson="Medlar", looks=looks) for looks in ((1, 0), (0, 1))
    )
    assert (fits.variety, fits.doubts, other.doubts) == ("Medlar", (), ("foreign",))


@pytest.mark.parametrize(
    ("lesson", "looks", "variety"),
    [
        ("Navel", (1, 0.27), "Navel"),
        ("Navel", (1, 0.4), "Orange"),
        ("Tango", (1, 0.1), "Tango"),
        ("Tango", (1, 0.27), "Orange"),
    ],
    ids=["in reach", "out of reach", "close enough to overrule the kind", "not so close"],
)
def test_a_lesson_reaches_only_so_far(lesson, looks, variety):
    assert decide({"Orange": 1}, lesson=lesson, looks=looks).variety == variety


@pytest.mark.parametrize(
    ("variety", "decay", "grade", "outlet"),
    [
        ("Orange", -5, CLEAN, "good"),
        ("Orange", 3, CLEAN, "bad"),
        ("Orange", 0, CLEAN, "recheck"),
        ("Orange", -9, SPOTTED, "medium"),
        ("Avocado", -5, SPOTTED, "good"),
        ("Avocado", 3, CLEAN, "bad"),
    ],
)
def test_either_model_can_condemn_a_fruit(variety, decay, grade, outlet):
    assert decide({variety: 1}, decay=decay, grade=grade).outlet == outlet


def test_the_standard_bundle_knows_every_kind_that_can_be_declared():
    kinds = Bundle.open(PARTS).manifest.kinds
    assert tuple(kinds) == all_kinds()
    assert all(kind_of(name) == kind for kind in kinds for name in kinds[kind].varieties)
