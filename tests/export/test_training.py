"""edge-train from end to end, on a few drawn fruit and for a few steps."""

import json
import shutil

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load_file

from edge.errors import InputError
from edge.pictures import read_bgra, write_picture
from edge.runtime.bundle import Bundle
from edge.simulator import drawn
from export.checkpoints import Design
from export.training import loop
from export.training.calibration import fit_fusion, least_safe_floor
from export.training.datasets import Data
from export.training.detector_samples import SceneMaker
from export.training.labelling import label_folder


@pytest.fixture
def catalogue(tmp_path):
    rng = np.random.default_rng(0)
    for split in ("train", "val"):
        for variety in ("Lime", "Orange"):
            fruit = drawn.view_of(drawn.draw_skin(rng, variety, "good")[0], variety, 0)
            write_picture(tmp_path / split / variety / "fruit.png", fruit)
    source = {"files": ["{split}/*/*"], "variety": "folder", "grade": ["good"]}
    content = {
        "grades": ["good", "bad"],
        "credit": ["Drawn"],
        "cutouts": [source],
        "photos": [source],
    }
    (tmp_path / "catalogue.yaml").write_text(yaml.safe_dump(content))
    return tmp_path / "catalogue.yaml"


def test_a_run_trains_calibrates_exports_and_grades(commands, catalogue):
    data = ("--data", ".", "--catalogue", catalogue)
    brief = (*data, "--out", "run", "--steps", 2, "--batch", 4)
    small = (*brief, "--side", 64, "--no-pretrained", "--backbone")
    commands.run("edge-train", "detector", *brief)
    commands.run("edge-train", "variety", *small, "resnet10t")
    assert (
        "no grade model"
        in commands.run("edge-export", "--target", "cpu", "--from", "run", fails=True).stderr
    )
    commands.run("edge-train", "grade", *small, "vit_tiny_patch16_224")
    calibration = json.loads(
        commands.run("edge-train", "calibrate", *data, "--out", "run", "--samples", 20).stdout
    )
    commands.run("edge-export", "--target", "cpu", "--from", "run", "--out", "bundle", "--compact")

    manifest = Bundle.open(commands.folder / "bundle").manifest
    assert (manifest.varieties, manifest.grades, manifest.credit) == (
        ("Lime", "Orange"),
        ("good", "bad"),
        ("Drawn",),
    )
    assert manifest.calibration.model_dump() == calibration
    scores = json.loads(commands.run("edge-train", "eval", *data, "--bundle", "bundle").stdout)
    assert scores["variety"]["photos"] == 2


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_EVERY_STEPS", 4)

    def train(folder, interrupt_after=None):
        torch.manual_seed(0)
        model, calls = torch.nn.Linear(3, 1), []

        def loss(rng):
            if len(calls) == interrupt_after:
                raise KeyboardInterrupt
            calls.append(None)
            return model(torch.from_numpy(rng.normal(size=(4, 3))).float()).square().mean()

        optimizer = torch.optim.AdamW(model.parameters(), 0.1)
        saved = loop.fit(
            model, optimizer, loss, loop.Schedule(10, 4), Design(role="detector"), folder
        )
        return load_file(saved)["weight"], len(calls)

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", interrupt_after=6)
    resumed, steps_run = train(tmp_path / "broken")
    assert steps_run == 6
    assert torch.equal(resumed, train(tmp_path / "unbroken")[0])


def test_composites_keep_their_boxes_inside_the_picture(catalogue):
    maker = SceneMaker(Data(catalogue, catalogue.parent, "train"))
    scenes = [maker.make(np.random.default_rng(seed), (96, 160)) for seed in range(100)]
    boxes = np.concatenate([scene.boxes_xyxy for scene in scenes])
    assert len(boxes) > 100
    assert (boxes >= 0).all()
    assert (boxes[:, 2:] <= (160, 96)).all()
    assert (boxes[:, 2:] > boxes[:, :2]).all()


def test_a_pattern_that_matches_nothing_is_named_before_training(catalogue):
    with pytest.raises(InputError, match=r"No file matches .*elsewhere/train"):
        Data(catalogue, catalogue.parent / "elsewhere", "train")


def test_calibration_cools_an_overconfident_member_and_discounts_a_useless_one():
    rng = np.random.default_rng(0)
    honest = rng.normal(0, 2, (3000, 4))
    truth = np.eye(4, dtype=bool)[(honest + rng.gumbel(size=honest.shape)).argmax(axis=1)]
    temperatures, priors = fit_fusion(
        np.stack([honest * 3, rng.normal(0, 5, honest.shape)], 1), truth
    )
    assert temperatures[0] == pytest.approx(3, rel=0.2)
    assert priors[0] > 0.9


def test_the_grade_floor_rises_until_bad_fruit_no_longer_passes():
    good_share = np.array([0.99] * 50 + [0.78] * 10)
    truth = np.array([[True, False]] * 50 + [[False, True]] * 10)
    assert least_safe_floor(np.column_stack([good_share, 1 - good_share]), truth) == 0.8


def test_pretrained_models_box_and_cut_out_a_real_lemon(tmp_path, photos):
    (tmp_path / "in").mkdir()
    shutil.copy(sorted((photos / "quality_lemon" / "val" / "good").iterdir())[0], tmp_path / "in")
    try:
        assert label_folder(tmp_path / "in", tmp_path / "out", single=True) == 1
    except InputError as error:
        pytest.skip(str(error))
    (cutout,) = (read_bgra(path) for path in (tmp_path / "out").glob("*.png"))
    blue, _, red, _ = cutout[cutout[..., 3] > 200].mean(axis=0)
    assert 0.65 < (cutout[..., 3] > 127).mean() < 0.85
    assert red > 1.5 * blue
    assert label_folder(tmp_path / "in", tmp_path / "out", single=True) == 0
