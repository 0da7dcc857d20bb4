"""The standard bundle with its real weights, which are fetched on first need."""

import shutil
from collections import Counter

import numpy as np
import onnx
import pytest

from edge.grading.grader import open_grader
from edge.inspection.views import whole_view
from edge.media.pictures import pictures_in, read_bgr, write_picture
from edge.parity.agreement import parity_of
from edge.runtime.backends import cpu_runner
from edge.runtime.graphs import LEVELS, with_integer_products
from edge.settings.config import STANDARD_NAME, Config
from edge.standard.assembly import standard_bundle
from edge.standard.published import published_weights


def fruit_in(commands, *arguments):
    return [one for line in commands.json_lines("image", *arguments) for one in line["fruits"]]


@pytest.fixture
def offline(commands):
    """With a cache that holds nothing."""
    commands.environment |= {
        "XDG_CACHE_HOME": str(commands.folder / "cache"),
        "HF_HUB_OFFLINE": "1",
    }
    write_picture(commands.folder / "a.png", np.full((40, 40, 3), (20, 130, 250), np.uint8))
    return commands


def test_offline_both_remedies_are_named_and_both_work(offline):
    refusal = offline.run("edge-grade", "image", "a.png", fails=True)
    assert "--weights" in refusal.stderr
    assert "--bundle starter" in refusal.stderr
    assert not refusal.stdout
    assert len(fruit_in(offline, "a.png", "--whole", "--bundle", "starter")) == 1
    folder = published_weights(None, standard_bundle(None).folder.parent).parent
    assert len(fruit_in(offline, "a.png", "--whole", "--weights", folder)) == 1
    (graph,) = offline.folder.glob("cache/*/standard-*/siglip2-*.onnx")
    whole = graph.read_bytes()
    graph.write_bytes(whole[:1000])
    assert len(fruit_in(offline, "a.png", "--whole", "--weights", folder)) == 1
    assert graph.read_bytes() == whole


def test_drawn_fruit_and_opening_a_lot_need_no_weights(offline, belt_video):
    offline.run("edge-grade", "lot", "open", "--variety", "clementines")
    assert len(offline.json_lines("run", "--source", belt_video)) == 24
    assert not (offline.folder / "cache").exists()


def test_fruit_under_another_camera_is_found_named_and_graded(commands, photos):
    folder = photos / "other_camera_desk"
    desk = list(pictures_in(folder / "images" / "val"))[::4]
    labels = "".join((folder / "labels" / "val" / f"{p.stem}.txt").read_text() for p in desk)
    there = Counter(("apple", "orange", "banana")[int(line[0])] for line in labels.splitlines())
    found = Counter(one["kind"] for one in fruit_in(commands, *desk))
    assert all(0.85 * count <= found[kind] <= 1.15 * count for kind, count in there.items())
    diseased = list(pictures_in(photos / "other_camera_oranges" / "val"))[::3]
    outlets = [one["outlet"] for one in fruit_in(commands, *diseased)]
    assert len(outlets) >= len(diseased)
    assert "good" not in outlets


def test_a_belt_of_real_cut_outs_is_held_to_its_lot(commands, photos):
    (commands.folder / "cut").mkdir()
    for name in ("Lemon", "Pomegranate"):
        shutil.copy(photos / "cutouts_grocery" / f"{name}.jpg", commands.folder / "cut")
    commands.run("edge-grade", "simulate", "--out", "a.mp4", "--photos", "cut", "--fruit", 12)
    laid = (commands.folder / "a.truth.json").read_text().count("Lemon.jpg")
    assert 0 < laid < 12
    expected = {("Eureka", "good", False): laid, (None, "recheck", True): 12 - laid}

    def sorted_as(*options):
        fruit = commands.json_lines("run", "--source", "a.mp4", *options)
        return Counter(
            (f["variety"] if f["kind"] == "lemon" else None, f["outlet"], "foreign" in f["doubts"])
            for f in fruit
        )

    assert sorted_as("--variety", "eureka") == expected
    commands.run("edge-grade", "lot", "open", "--variety", "Eureka", "--simulated")
    assert sorted_as() == expected


def test_a_recipe_for_one_kind_declares_it(commands, photos):
    (commands.folder / "oranges.yaml").write_text("recipe: eu-oranges")
    shown = (photos / "cutouts_grocery" / f"{name}.jpg" for name in ("Orange", "Pink-Lady"))
    orange, apple = fruit_in(commands, *shown, "--config", "oranges.yaml")
    assert ("foreign" in orange["doubts"], "foreign" in apple["doubts"]) == (False, True)


def test_a_fruit_that_the_detector_misses_is_still_graded(photos):
    with open_grader(Config(bundle=STANDARD_NAME, detector={"photo_min_score": 1})) as grader:
        (fruit,) = grader.grade_photo(read_bgr(photos / "cutouts_grocery" / "Pineapple.jpg"))
        assert (fruit.kind, fruit.view.score) == ("pineapple", 0)
        assert grader.grade_photo(np.full((200, 300, 3), (60, 120, 40), np.uint8)) == []


def test_no_sum_of_two_integer_products_overflows_sixteen_bits():
    bundle = standard_bundle(None)
    graph = onnx.load_from_string(bundle.read(bundle.manifest.members[0].onnx)).graph
    stored = (onnx.numpy_helper.to_array(t) for t in graph.initializer if t.name.endswith(LEVELS))
    matrices = [one.astype("i2") for one in stored if one.ndim == 2 and 3072 in one.shape]
    assert len(matrices) == 26
    assert max(int(abs(one[::2] + one[1::2]).max()) for one in matrices) * 255 < 2**15


def test_integer_products_decide_as_floating_point_does(photos):
    bundle = standard_bundle(None)
    (model,) = bundle.manifest.members
    graph, paths = bundle.read(model.onnx), pictures_in(photos / "cutouts_grocery")
    crops = [whole_view(read_bgr(path), model.side_px).crop_bgr[None] for path in paths]
    exact, quick = (cpu_runner(model, one) for one in (graph, with_integer_products(graph)))
    assert parity_of(exact, quick, crops).agreement == 1
