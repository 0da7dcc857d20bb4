"""The cascade, the gallery, traits and the recipe, on what models might say."""

from dataclasses import replace

import numpy as np
import pytest

from edge.decision.gallery import References
from edge.decision.judge import Judge
from edge.decision.recipe import sorted_by
from edge.grading.grader import Grader
from edge.recipes import Recipe
from edge.runtime.manifest import Calibration, Gallery, GalleryCalibration, Stage, Trait
from edge.settings.config import Config
from edge.types import Evidence
from tests.factories import NO_FILE, VARIETIES, evidence, manifest, model, view

UNSURE, FAIRLY_SURE = (0.4, 0.35, 0.25), (0.75, 0.2, 0.05)
LEMON, LIME, _, QUINCE, STONE = np.eye(5)


def judge_with_gallery(taught=()):
    bundle = manifest(
        encoder=model("encoder"),
        gallery=Gallery(models=("encoder",), references=NO_FILE),
        calibration=Calibration(
            cascade=(Stage(member="member0", exit_gap=0.8), Stage(member="member1")),
            gallery=GalleryCalibration(floor=0.5, min_lead=0.2),
        ),
    )
    references = References(np.zeros(5), VARIETIES, np.eye(5)[:3], bundled=3)
    return Judge(bundle, Config(), references.adding([("Quince", e[None]) for e in taught]))


@pytest.mark.parametrize(
    ("seen", "taught", "wanted"),
    [
        (evidence(members=1), [], []),
        (evidence(FAIRLY_SURE, members=1), [], ["member1"]),
        (evidence(FAIRLY_SURE), [], []),
        (evidence(UNSURE), [], ["encoder"]),
        (evidence(UNSURE, encoder={"embedding": LIME}), [], []),
        (evidence(members=1), [QUINCE], ["member0", "encoder"]),
    ],
)
def test_compute_is_spent_where_there_is_doubt(seen, taught, wanted):
    assert list(judge_with_gallery(taught).wanted([seen])) == wanted


@pytest.mark.parametrize(
    ("cheap_says", "variety_views", "views_by_member"),
    [((0.98, 0.01, 0.01), 1, [1, 0]), (FAIRLY_SURE, 1, [1, 1]), (FAIRLY_SURE, 3, [3, 3])],
)
def test_on_a_belt_a_heavy_member_sees_one_view(cheap_says, variety_views, views_by_member):
    said = evidence().outputs | {"member0": evidence(cheap_says).outputs["member0"]}

    class Inspector:
        def inspect_each(self, views, wanted):
            return self.extend([Evidence(one, True, {}) for one in views], wanted)

        def extend(self, looks, wanted):
            return [
                replace(seen, outputs=seen.outputs | {name: said[name] for name in names})
                for seen, names in zip(looks, wanted, strict=True)
            ]

    grader, seen = Grader(manifest(), None, Inspector(), judge_with_gallery(), variety_views), []
    for _ in range(3):
        seen += grader.next_looks([(seen, view())])
    (seen,) = grader.examined([seen])
    assert [sum(f"member{n}" in one.outputs for one in seen) for n in (0, 1)] == views_by_member
    assert all("grade" in one.outputs for one in seen)
    assert grader.decide(seen).outlet == "good"


@pytest.mark.parametrize(
    ("said", "looks", "variety", "route", "doubts"),
    [
        ({}, QUINCE, "Quince", "gallery", ()),
        ({"fruit": 0.01}, QUINCE, "Quince", "gallery", ()),
        ({}, LIME, "Lemon", "direct", ()),
        ({}, STONE + 0.3 * QUINCE, "Lemon", "direct", ()),
        ({}, QUINCE + 0.99 * LEMON, "Quince", "unsure", ("variety_unsure",)),
        ({"variety": UNSURE}, LIME, "Lime", "gallery", ()),
        ({"variety": UNSURE}, LIME + 0.9 * LEMON, "Lemon", "unsure", ("variety_unsure",)),
        ({"variety": UNSURE}, STONE, "Lemon", "unsure", ("unknown",)),
    ],
    ids=[
        "taught beats a confident error",
        "taught is fruit",
        "the bundle's own references overrule nothing",
        "below the floor",
        "between taught and known",
        "unsure, settled",
        "unsure, and too close",
        "unknown",
    ],
)
def test_the_gallery(said, looks, variety, route, doubts):
    decision = judge_with_gallery([QUINCE]).decide([evidence(**said, encoder={"embedding": looks})])
    assert (decision.variety, decision.route, decision.doubts) == (variety, route, doubts)


def judge_with_traits():
    traits = (
        Trait(
            kind="ripeness", labels=("green", "ripe"), varieties=("Lemon",), model=model("ripeness")
        ),
        Trait(kind="damage", labels=("sound", "cut"), model=model("damage")),
    )
    return Judge(manifest(traits=traits), Config())


def view_with(ripe, cut):
    shares = {"ripeness": ripe, "damage": cut}
    return evidence(**{name: {"logits": np.log([1 - p, p])} for name, p in shares.items()})


def test_traits_are_chosen_by_variety():
    judge = judge_with_traits()
    assert sorted(judge.wanted([evidence()])) == ["damage", "ripeness"]
    assert judge.wanted([evidence(variety=(0.01, 0.98, 0.01))]) == ["damage"]


@pytest.mark.parametrize(
    ("views", "outlet"),
    [
        ([view_with(0.99, 0.01)], "good"),
        ([view_with(0.01, 0.01)], "ripening"),
        ([view_with(0.99, 0.01), view_with(0.99, 0.99)], "bad"),
        ([view_with(0.4, 0.01)], "recheck"),
        ([view_with(0.99, 0.4)], "recheck"),
    ],
)
def test_traits_reach_the_outlet(views, outlet):
    rule = {"variety": ["Lemon", "Lime"], "ripeness": "green", "outlet": "ripening"}
    recipe = Recipe(name="own", rules=[rule, {"grade": "good", "outlet": "good"}])
    assert sorted_by(recipe, judge_with_traits().decide(views)).outlet == outlet
