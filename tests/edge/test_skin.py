from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edge.decision.measuring import shares_of, sizes_of
from edge.grading.grader import open_grader
from edge.inspection.skin import skin_of
from edge.media.pictures import pictures_in
from edge.settings.config import STARTER_NAME, Config
from edge.simulator.sprites import place, read_cutout
from edge.types import Facing, View

SIDE, RADIUS = 128, 56
SCALES = {0: 80 / (2 * RADIUS)}


def ball(tilt_deg=0, cap_deg=0, colour_bgr=(20, 130, 250), squeeze=1, facing=None):
    """An 80 mm ball with a round mark, turned away from the camera by the tilt."""
    y, x = (np.indices((SIDE, SIDE)) - (SIDE - 1) / 2) / RADIUS
    y, tilt = y * squeeze, np.radians(tilt_deg)
    fruit, z = x**2 + y**2 < 1, np.sqrt(np.clip(1 - x**2 - y**2, 0, 1))
    mark = fruit & (x * np.sin(tilt) + z * np.cos(tilt) > np.cos(np.radians(cap_deg)))
    crop = np.where(fruit[..., None], colour_bgr, 60).astype(np.uint8)
    masks = np.array([fruit, mark, mark & (y > 0)], np.float32)
    view = View(crop, (0, 0, SIDE, SIDE), (8, 8, 120, 120), 1, facing=facing)
    return SimpleNamespace(view=view, skin=skin_of(view, masks))


@pytest.mark.parametrize("tilt_deg", [0, 25, 45])
def test_a_mark_has_its_true_area_wherever_it_lies_on_the_curve(tilt_deg):
    sizes = sizes_of([ball(tilt_deg, cap_deg=15)], 80, SCALES, density=0.9)
    true_mm2 = 2 * np.pi * 40**2 * (1 - np.cos(np.radians(15)))
    assert sizes["blemish_mm2"] == sizes["largest_blemish_mm2"] == pytest.approx(true_mm2, rel=0.05)
    assert sizes["decay_mm2"] == pytest.approx(true_mm2 / 2, rel=0.05)
    assert sizes["longest_blemish_mm"] == pytest.approx(21, abs=1)
    assert sizes["weight_g"] == pytest.approx(0.9 * np.pi / 6 * 8**3, rel=0.02)


def test_a_mark_that_two_views_show_is_measured_once():
    once, twice = (sizes_of([ball(cap_deg=15)] * n, 80, SCALES, None) for n in (1, 2))
    assert once == twice
    assert "weight_g" not in once


def test_marks_on_two_sides_add_up():
    front, back = (ball(cap_deg=15, facing=Facing(np.diag([1, z, z]), False)) for z in (1, -1))
    one, both = (sizes_of(views, 80, SCALES, None) for views in ([front], [front, back, back]))
    assert both["blemish_mm2"] == pytest.approx(2 * one["blemish_mm2"], abs=1)


@pytest.mark.parametrize(
    ("colour_bgr", "name", "least", "most"),
    [
        ((40, 140, 70), "green_share", -35, -7),
        ((40, 210, 235), "yellow_share", -4, 2),
        ((15, 125, 245), "orange_share", 7, 20),
        ((40, 25, 150), "red_share", 30, 200),
    ],
)
def test_colours(colour_bgr, name, least, most):
    shares = shares_of([ball(colour_bgr=colour_bgr, squeeze=1.3)])
    assert shares[name] == 1
    assert least < shares["colour_index"] < most
    assert shares["length_over_width"] == pytest.approx(1.3, abs=0.02)


def test_real_lemons_are_clean_until_a_mark_is_painted_on(photos):
    with open_grader(Config(bundle=STARTER_NAME)) as grader:
        for path in list(pictures_in(photos / "cutouts_lemon" / "val" / "good"))[:6]:
            scene = np.full((240, 240, 3), (120, 80, 40), np.uint8)
            area_px = place(scene, read_cutout(path), (120, 120), 180).covered.sum()
            (clean,) = grader.grade_photo(scene)
            (marked,) = grader.grade_photo(
                cv2.rectangle(scene, (125, 100), (159, 134), (40, 50, 70), -1)
            )
            assert clean.measures["blemish_share"] < 0.01
            assert marked.measures["blemish_share"] == pytest.approx(35**2 / area_px, rel=0.25)
            assert np.abs(np.subtract(marked.attention_peak_xy, (142, 117))).max() < 18
