"""edge-train from end to end, on a few drawn fruit and with small networks."""

import json
import shutil
import sys

import numpy as np
import pytest
import yaml
from huggingface_hub import hf_hub_download

from edge.errors import InputError
from edge.media.pictures import read_bgra, write_picture
from edge.runtime.bundle import STARTER, Bundle
from edge.simulator import drawn
from edge.simulator.sprites import place
from export.checkpoints import checkpoints_in
from export.training import teachers
from export.training.cli import app
from export.training.datasets import open_data
from export.training.detector_samples import SceneMaker
from export.training.labelling import label_folder
from tests.conftest import free_port, needs
from tests.network import connections_of

CNN, VIT = "test_resnet.r160_in1k@64", "test_vit.r160_in1k@64"
SMALL = ("--no-pretrained", "--batch", 8, "--crops", 60)
MARKUP = "<img src=x onerror=alert(1)> $x$"


def drawn_fruit(rng, variety, grade):
    return drawn.view_of(drawn.draw_skin(rng, variety, grade)[0], variety, rng.random())


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("sets"), np.random.default_rng(0)
    classes = {
        "varieties/Lime": ("Lime", "good"),
        "varieties/Orange": ("Orange", "good"),
        f"varieties/{MARKUP}": ("Red-Delicious", "good"),
        "grades/good": ("Orange", "good"),
        "grades/bad": ("Orange", "bad"),
        "stages/green": ("Lime", "good"),
        "stages/ripe": ("Orange", "good"),
    }
    for folder, kind in classes.items():
        for number in range(14):
            picture = np.full((96, 96, 3), 70, np.uint8)
            place(picture, drawn_fruit(rng, *kind), (48, 48), 80)
            write_picture(root / folder / f"{number}.jpg", picture)
    for split in ("train", "val"):
        for variety in ("Lime", "Orange"):
            write_picture(
                root / "cut" / split / variety / "fruit.png", drawn_fruit(rng, variety, "good")
            )
    source = {"files": ["{split}/*/*"], "variety": "folder", "grade": ["good"]}
    catalogue = {"grades": ["good", "bad"], "credit": ["Drawn"], "cutouts": [source]}
    (root / "cut" / "catalogue.yaml").write_text(yaml.safe_dump(catalogue))
    return root


def edge_train(*arguments):
    """In this process, since each start of PyTorch takes seconds."""
    app(list(map(str, arguments)), standalone_mode=False)


@pytest.fixture(scope="module")
def paper_run(sets, tmp_path_factory):
    run = tmp_path_factory.mktemp("paper")
    ripeness = ("--data", sets / "stages", "--out", run)
    edge_train("ripeness", *ripeness, "--backbone", CNN, "--for", "Orange", *SMALL)
    edge_train("calibrate", *ripeness, "--crops", 20)
    edge_train(
        *("bundle", "--varieties", sets / "varieties", "--grades", sets / "grades", "--out", run),
        *("--boxes", sets / "cut", "--backbone", CNN, "--backbone", VIT, "--steps", 3),
        *("--grade-backbone", VIT, "--encoder", CNN, *SMALL),
    )
    return run


def test_one_command_trains_a_bundle_whose_ripeness_reaches_record_and_recipe(
    paper_run, sets, commands
):
    manifest = Bundle.open(paper_run / "bundle").manifest
    assert manifest.grades == ("good", "bad")
    # The skin model comes from the starter, and brings its own data's credit.
    starter = Bundle.open(STARTER).manifest
    assert set(manifest.credit) == {"Drawn", *starter.credit}
    assert (manifest.calibration.profile, manifest.gallery.models) == ("paper", ("encoder",))
    assert set(manifest.models) & set(starter.models) == {starter.skin}
    (commands.folder / "line.yaml").write_text(
        "decision: {min_grade_confidence: 0}\nrecipe: own.yaml"
    )
    (commands.folder / "own.yaml").write_text(
        "{name: own, rules: [{ripeness: ripe, outlet: today}]}"
    )
    photos = (sets / "varieties" / name / "0.jpg" for name in ("Orange", "Lime"))
    options = ("--whole", "--bundle", paper_run / "bundle", "--config", "line.yaml")
    orange, lime = (line["fruits"][0] for line in commands.json_lines("image", *photos, *options))
    assert (orange["variety"], orange["ripeness"], orange["outlet"]) == ("Orange", "ripe", "today")
    assert (lime["variety"], lime["ripeness"]) == ("Lime", None)


def test_eval_gives_json_and_a_page_on_which_names_stay_text(paper_run, sets, tmp_path, capsys):
    data = [part for name in ("varieties", "grades", "stages") for part in ("--data", sets / name)]
    edge_train("eval", *data, "--bundle", paper_run / "bundle", "--html", tmp_path / "page.html")
    scores = {k.split(":")[0]: v for k, v in json.loads(capsys.readouterr().out).items()}
    assert list(scores) == ["variety", "gallery", "grade", "ripeness-Orange"]
    assert (scores["variety"]["accuracy"], scores["variety"]["photos"]) == (1, 6)
    assert scores["gallery"]["five_photo_accuracy"] == 1
    page = (tmp_path / "page.html").read_text()
    assert page.count("data:image/png") == 6
    assert "<img src=x" not in page
    with pytest.raises(InputError, match="knows all the folders"):
        edge_train("eval", "--data", sets / "stages")


def test_a_student_joins_a_cascade_and_the_starter_supplies_the_rest(paper_run, sets, commands):
    run, data = commands.folder / "run", ("--data", sets / "varieties")
    edge_train("variety", *data, "--out", run, "--backbone", CNN, *SMALL)
    edge_train("calibrate", *data, "--out", run, "--crops", 20)
    student = ("--backbone", VIT, "--mode", "full", "--teacher", paper_run, "--steps", 3)
    edge_train("variety", *data, "--out", run, *student, *SMALL)
    assert not list(run.glob("calibration/*.yaml"))
    edge_train("calibrate", *data, "--out", run, "--crops", 20)
    commands.run("edge-export", "--target", "cpu", "--from", run, "--out", "bundle")
    manifest, starter = (
        Bundle.open(commands.folder / "bundle").manifest,
        Bundle.open(STARTER).manifest,
    )
    assert {m.name for m in manifest.members} == {s.member for s in manifest.calibration.cascade}
    assert (manifest.detector, manifest.grader) == (starter.detector, starter.grader)
    assert manifest.calibration.heads == starter.calibration.heads


# Each process fits one weight to a value of its own, and ends at their mean only if they share.
TEAM = """
import sys, torch
from pathlib import Path
from export.training.hardware import rank
from export.training.loop import Schedule, fit
model = torch.nn.Linear(1, 1, bias=False)
torch.nn.init.zeros_(model.weight)
def loss(_):
    return (model.weight - 2 * rank()).square().sum()
fit(model, torch.optim.SGD(model.parameters(), 0.3), loss, Schedule(40, 1), Path("w.pt"), "a")
Path(f"weight-{rank()}").write_text(str(model.weight.item()))
"""


def under_torchrun(commands, *program):
    commands.environment["GLOO_SOCKET_IFNAME"] = "lo"
    team = ("--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", free_port())
    commands.run(sys.executable, "-m", "torch.distributed.run", *team, "--no-python", *program)


@pytest.mark.heavy
def test_two_processes_share_their_gradients(commands):
    under_torchrun(commands, sys.executable, "-c", TEAM)
    weights = [float((commands.folder / f"weight-{rank}").read_text()) for rank in range(2)]
    assert weights == pytest.approx([1, 1], abs=0.01)


@pytest.mark.heavy
def test_two_processes_under_torchrun_train_one_model(sets, commands):
    grade = ("grade", "--data", sets / "cut", "--backbone", VIT, "--mode", "full", "--steps", 3)
    grade += tuple(SMALL)
    under_torchrun(commands, commands.bin_folder / "edge-train", *grade, "--out", "team")
    edge_train(*grade, "--out", commands.folder / "alone")
    team, alone = (checkpoints_in(commands.folder / run)[0].load() for run in ("team", "alone"))
    assert team.head.weight.isfinite().all()
    assert not np.allclose(team.head.weight.detach(), alone.head.weight.detach(), atol=1e-5)


def test_composites_keep_their_boxes_inside_the_picture(sets):
    maker = SceneMaker(open_data(sets / "cut", "train"))
    scenes = [maker.make(np.random.default_rng(seed), (96, 160)) for seed in range(100)]
    boxes = np.concatenate([scene.boxes_xyxy for scene in scenes])
    assert len(boxes) > 100
    assert (boxes >= 0).all()
    assert (boxes[:, 2:] <= (160, 96)).all()
    assert (boxes[:, 2:] > boxes[:, :2]).all()


def test_a_pattern_that_matches_nothing_is_named_before_training(sets, tmp_path):
    shutil.copy(sets / "cut" / "catalogue.yaml", tmp_path)
    with pytest.raises(InputError, match=r"No file matches .*/train"):
        open_data(tmp_path, "train")


@pytest.mark.heavy
def test_pretrained_models_box_and_cut_out_a_real_lemon(tmp_path, photos):
    (tmp_path / "in").mkdir()
    shutil.copy(sorted((photos / "quality_lemon" / "val" / "good").iterdir())[0], tmp_path / "in")
    for repository in (teachers.BOXER, teachers.OUTLINER):
        try:
            hf_hub_download(repository, "config.json")
        except OSError as error:
            pytest.skip(f"{repository} cannot be fetched: {error}")
    assert label_folder(tmp_path / "in", tmp_path / "out", single=True) == 1
    (cutout,) = (read_bgra(path) for path in (tmp_path / "out").glob("*.png"))
    blue, _, red, _ = cutout[cutout[..., 3] > 200].mean(axis=0)
    assert 0.65 < (cutout[..., 3] > 127).mean() < 0.85
    assert red > 1.5 * blue
    assert label_folder(tmp_path / "in", tmp_path / "out", single=True) == 0


@needs("strace")
def test_training_with_empty_caches_connects_to_nothing(sets, commands):
    training = ("detector", "--data", sets / "cut", "--out", "run", "--steps", 1, "--batch", 2)
    assert connections_of(commands, "edge-train", *training) == []
    assert list(commands.folder.glob("run/*.safetensors"))
