"""edge-train line, on simulated videos."""

import pytest

from edge.errors import InputError
from edge.media.video import VideoFile
from edge.runtime.bundle import Bundle
from edge.settings.cameras import CameraConfig
from edge.settings.config import Config, SimulatorConfig
from edge.simulator.belt import SimulatedBelt
from edge.standard.assembly import standard_bundle
from export.training.belt_labelling import EmptyBelt, label_video
from export.training.cli import app


def film(path, fruit, width=640, **settings):
    belt = SimulatedBelt(
        SimulatorConfig(fruit=fruit, **settings), CameraConfig(width=width, height=360)
    )
    video = VideoFile(path, belt.fps)
    for frame in belt.frames():
        video.write(frame.image_bgr)
    video.close()
    return path


@pytest.mark.parametrize("seed", range(4))
def test_every_fruit_is_found_once_as_what_the_empty_belt_lacks(tmp_path, seed):
    belt = EmptyBelt(film(tmp_path / "empty.mp4", 0, seed=seed), Config())
    labelled = label_video(film(tmp_path / "full.mp4", 30, seed=seed), belt, Config())
    assert len(labelled.fruit) == 30
    assert labelled.scenes
    assert max(map(len, labelled.fruit)) == 6


def test_one_command_turns_videos_into_a_bundle_with_new_grades(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    film(tmp_path / "empty.mp4", 0)
    for grade in ("good", "bad"):
        film(tmp_path / f"{grade}.mp4", 14, grade=grade, variety="Orange", stops=False)
    command = "line --empty empty.mp4 --out run --steps 2 --no-pretrained --grade Table=good.mp4"
    app([*command.split(), "--grade", "For juice=bad.mp4"], standalone_mode=False)

    manifest, standard = (
        Bundle.open(tmp_path / "run" / "bundle").manifest,
        standard_bundle(None).manifest,
    )
    assert manifest.grades == ("Table", "For juice")
    assert (manifest.members, manifest.gallery) == (standard.members, standard.gallery)
    assert (manifest.kinds, manifest.heads.decay) == (standard.kinds, None)
    fruit = list((tmp_path / "run" / "labelled" / "grade").glob("*/Table/*"))
    assert len(fruit) == len({folder.name for folder in fruit}) == 14
    assert "has no such grade" in capsys.readouterr().out
    assert (tmp_path / "run" / "evaluation.html").exists()

    film(tmp_path / "other.mp4", 14, width=480)
    faults = {
        "x=other.mp4": "same camera",
        "x=empty.mp4": "0 separate fruit",
        "table=bad.mp4": "once",
    }
    for given, cause in faults.items():
        with pytest.raises(InputError, match=cause):
            app([*command.split(), "--grade", given], standalone_mode=False)
