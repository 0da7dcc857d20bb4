"""edge-grade image, with the starter's real models on real photos."""

import shutil

import cv2
import numpy as np
import pytest

from edge.media.boxes import ious
from edge.media.pictures import read_bgr, write_picture
from edge.simulator.blemishes import paint_blemish


@pytest.fixture
def lemon(photos):
    return sorted((photos / "quality_lemon" / "val" / "good").iterdir())[0]


def test_held_out_lemons_are_found_and_bad_ones_do_not_pass(commands, photos):
    results = commands.json_lines("image", photos / "quality_lemon" / "val")
    assert np.mean([len(result["fruits"]) == 1 for result in results]) >= 0.95
    passed = {
        grade: np.mean(
            [
                [f["outlet"] for f in r["fruits"]] == ["good"]
                for r in results
                if f"/{grade}/" in r["file"]
            ]
        )
        for grade in ("good", "bad")
    }
    assert passed["good"] >= 0.85
    assert passed["bad"] <= 0.05


@pytest.mark.parametrize("side_px", [90, 300, 1400])
def test_fruit_large_and_small_is_boxed_in_the_photo_s_own_pixels(commands, lemon, side_px):
    scene = np.full((1500, 2000, 3), (90, 120, 150), np.uint8)
    scene[50 : 50 + side_px, 500 : 500 + side_px] = cv2.resize(read_bgr(lemon), (side_px, side_px))
    write_picture(commands.folder / "scene.jpg", scene)
    close_up, far = commands.json_lines("image", lemon, "scene.jpg")
    expected = np.array(close_up["fruits"][0]["box"]) * side_px / 300 + (500, 50, 500, 50)
    (fruit,) = far["fruits"]
    assert (far["width"], far["height"]) == (2000, 1500)
    assert ious(np.array([fruit["box"]]), expected[None]).item() > 0.8


def test_clean_skin_stays_cool_and_a_defect_is_the_hottest_place(commands, lemon):
    (clean,) = commands.json_lines("image", lemon)[0]["fruits"]
    x0, y0, x1, y1 = clean["box"]
    spot, radius_px = np.array([0.65 * x0 + 0.35 * x1, 0.4 * y0 + 0.6 * y1]), (x1 - x0) / 5
    painted, _ = paint_blemish(np.random.default_rng(11), read_bgr(lemon), spot, radius_px)
    write_picture(commands.folder / "painted.png", painted)
    (marked,) = commands.json_lines("image", "painted.png")[0]["fruits"]
    assert clean["attention"] < 0.01 < marked["attention"]
    assert marked["outlet"] != "good"
    assert np.hypot(*(marked["attention_peak"] - spot)) < radius_px


def test_an_unreadable_file_does_not_stop_the_others(commands, lemon):
    (commands.folder / "in").mkdir()
    (commands.folder / "in" / "a.jpg").write_text("not a picture")
    shutil.copy(lemon, commands.folder / "in" / "b é.JPG")
    broken, sound, gone = commands.json_lines("image", "./in", "gone.png", fails=True)
    assert (broken["file"], sound["file"]) == ("./in/a.jpg", "./in/b é.JPG")
    assert "not a picture" in broken["error"]
    assert "No such file" in gone["error"]
    assert [fruit["variety"] for fruit in sound["fruits"]] == ["Lemon"]


def test_whole_takes_the_picture_as_one_fruit(commands, lemon):
    (fruit,) = commands.json_lines("image", "--whole", lemon)[0]["fruits"]
    assert (fruit["box"], fruit["variety"], fruit["grade"]) == ([0, 0, 300, 300], "Lemon", "good")


def test_a_picture_without_colour_never_passes(commands, lemon):
    write_picture(commands.folder / "grey.jpg", cv2.cvtColor(read_bgr(lemon), cv2.COLOR_BGR2GRAY))
    (fruit,) = commands.json_lines("image", "--whole", "grey.jpg")[0]["fruits"]
    assert fruit["outlet"] == "recheck"
    assert "no_colour" in fruit["doubts"]


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (480, 640)])
def test_a_blank_picture_has_no_fruit(commands, shape):
    write_picture(commands.folder / "blank.png", np.full((*shape, 3), (20, 140, 240), np.uint8))
    assert commands.json_lines("image", "blank.png")[0]["fruits"] == []


def test_annotated_pictures_overwrite_neither_photos_nor_each_other(commands, lemon):
    for name in ("a.jpg", "a.jpeg", "a.graded.jpg"):
        shutil.copy(lemon, commands.folder / name)
    commands.run("edge-grade", "image", ".", "--out", ".")
    unchanged = [path.read_bytes() == lemon.read_bytes() for path in commands.folder.glob("a*")]
    assert sorted(unchanged) == [False] * 3 + [True] * 3
