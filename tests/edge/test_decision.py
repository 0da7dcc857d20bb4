import numpy as np
import pytest

from edge.decision.fusion import fuse, route
from edge.decision.grading import attention, worst_view_grades
from edge.decision.judge import Judge
from edge.settings.config import Config
from tests.factories import evidence, manifest, view

GOOD, BAD = (0.96, 0.03, 0.01), (0.01, 0.02, 0.97)


def decide(*seen, **settings):
    return Judge(manifest(), Config(decision=settings)).decide(seen)


def test_fusion_weighs_members_by_the_softmax_of_minus_their_entropy():
    # Entropies 0.3251 and 0.6931 give the weights 0.5910 and 0.4090.
    fused = fuse(np.log([[0.9, 0.1], [0.5, 0.5]]), np.ones(2), np.ones(2))
    assert fused == pytest.approx([0.7364, 0.2636], abs=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_fusion_sums_to_one_and_ignores_the_members_order(seed):
    rng = np.random.default_rng(seed)
    logits, temperatures, priors = rng.normal(0, 30, (4, 7)), *rng.uniform(0.2, 3, (2, 4))
    order = rng.permutation(4)
    fused = fuse(logits, temperatures, priors)
    assert fused.sum() == pytest.approx(1)
    assert fuse(logits[order], temperatures[order], priors[order]) == pytest.approx(fused)


@pytest.mark.parametrize(
    ("confidence", "gap", "taken"),
    [(0.6, 0.2, "direct"), (0.59, 0.5, "unsure"), (0.9, 0.19, "unsure"), (np.nan, 1, "unsure")],
)
def test_routing_needs_both_confidence_and_gap(confidence, gap, taken):
    assert route(confidence, gap, min_confidence=0.6, min_gap=0.2) == taken


@pytest.mark.parametrize(
    ("views", "rank", "confidence", "index"),
    [
        ([GOOD, (0.7, 0.2, 0.1), GOOD], 0, 0.7, 1),
        ([GOOD, GOOD, BAD], 2, 0.97, 2),
        ([GOOD, (0.1, 0.1, 0.8), GOOD], 2, 0.405, 1),
        ([(0.1, 0.2, 0.7), (0.1, 0.1, 0.8), GOOD], 2, 0.8, 1),
        ([(0.1, 0.1, 0.8)], 2, 0.8, 0),
        ([(0.5, 0.0, 0.5)], 2, 0.5, 0),
    ],
    ids=["weakest good", "one clear defect", "one noisy view", "two agree", "only view", "tie"],
)
def test_the_worst_view_sets_the_grade(views, rank, confidence, index):
    grade = worst_view_grades(np.array([views]), lone_view_confidence=0.9)
    assert (*grade.rank, *grade.confidence, *grade.view_index) == (
        rank,
        pytest.approx(confidence),
        index,
    )


@pytest.mark.parametrize(
    ("seen", "outlet", "doubts"),
    [
        ([evidence()], "good", ()),
        ([evidence(grade=BAD)], "bad", ()),
        ([evidence(variety=(0.5, 0.45, 0.05))], "recheck", ("variety_unsure",)),
        ([evidence(grade=(0.6, 0.3, 0.1))], "recheck", ("grade_unsure",)),
        ([evidence(), evidence(grade=(0.2, 0.1, 0.7))], "recheck", ("grade_unsure",)),
        ([evidence(), evidence(variety=(0.01, 0.98, 0.01))], "recheck", ("variety_unsure",)),
        ([evidence(fruit=0.1)], "recheck", ("not_fruit",)),
        ([evidence(has_colour=False)], "recheck", ("no_colour",)),
    ],
)
def test_unsure_fruit_never_passes(seen, outlet, doubts):
    decision = decide(*seen)
    assert (decision.outlet, decision.doubts) == (outlet, doubts)


def test_clear_views_outweigh_an_unclear_one():
    decision = decide(evidence(variety=(0.3, 0.4, 0.3)), evidence(), evidence())
    assert (decision.variety, decision.route) == ("Lemon", "direct")


def test_a_configured_threshold_replaces_the_bundle_s():
    assert decide(evidence(grade=(0.6, 0.3, 0.1)), min_grade_confidence=0.55).outlet == "good"


def test_attention_is_on_a_fixed_scale_and_peaks_in_picture_pixels():
    heat = np.zeros((10, 10), np.float32)
    heat[2:4, 6:8] = 1
    share, peak = attention(heat, view(), threshold=0.5)
    assert share == pytest.approx(4 / 64, abs=0.015)
    assert peak == pytest.approx((70, 30), abs=2)
    assert attention(heat * 0.2, view(), threshold=0.5)[0] == 0


def test_a_flat_map_has_its_peak_at_the_fruit_s_middle():
    assert attention(np.zeros((10, 10), np.float32), view(), 0.3) == (0, (50, 50))
