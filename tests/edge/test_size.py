import json

import numpy as np
import pytest

from edge.camera.sources import open_source
from edge.errors import InputError
from edge.grading.size_calibration import measure_ball
from edge.media.pictures import write_picture
from edge.settings.cameras import CameraConfig
from edge.settings.config import SimulatorConfig
from edge.simulator.belt import SimulatedBelt
from edge.store.scale import Scale, load_scale, save_scale


def test_tilted_lemons_are_measured_to_a_millimetre_and_only_once_calibrated(commands):
    commands.run(
        "edge-grade", "simulate", "--out", "lemons.mp4", "--variety", "Lemon", "--fruit", 18
    )
    assert {f["diameter_mm"] for f in commands.json_lines("run", "--source", "lemons.mp4")} == {
        None
    }
    commands.run("edge-grade", "calibrate-size", "--ball-mm", 70)
    graded = commands.json_lines("run", "--source", "lemons.mp4")
    truth = json.loads((commands.folder / "lemons.truth.json").read_text())["fruits"]
    for lane in range(3):
        measured = [f["diameter_mm"] for f in graded if (f["box"][1] + f["box"][3]) // 480 == lane]
        assert measured == pytest.approx(
            [f["diameter_mm"] for f in truth if f["lane"] == lane], abs=1
        )


def test_no_taught_name_changes_a_size_and_a_declared_one_gives_the_shape(commands):
    def sizes(*options):
        return [f["diameter_mm"] for f in commands.json_lines("run", "--source", "a.mp4", *options)]

    commands.run("edge-grade", "simulate", "--out", "a.mp4", "--variety", "Orange", "--fruit", 6)
    commands.run("edge-grade", "calibrate-size", "--ball-mm", 70)
    before = sizes()
    frame = next(open_source(str(commands.folder / "a.mp4"), CameraConfig()).frames)
    write_picture(commands.folder / "frame.png", frame.image_bgr)
    commands.run("edge-grade", "teach", "Lime", "frame.png", "--bundle", "starter")
    graded = commands.json_lines("run", "--source", "a.mp4")
    assert "Lime" in [f["variety"] for f in graded]
    assert [f["diameter_mm"] for f in graded] == before
    assert sum(sizes("--variety", "lime")) < sum(before) < sum(sizes("--variety", "mandarin"))


def test_a_camera_s_calibration_is_not_applied_to_a_recording(tmp_path):
    scale = Scale(ball_mm=60, ball_px=90, frame_wh=(1280, 720), calibrated_utc="then")
    save_scale(tmp_path, scale, "camera")
    assert (load_scale(tmp_path, "camera"), load_scale(tmp_path, "recording")) == (scale, None)


@pytest.mark.parametrize(("fruit", "cause"), [(0, "No ball"), (30, "all but the ball")])
def test_calibration_refuses_an_empty_belt_and_a_full_one(fruit, cause):
    belt = SimulatedBelt(
        SimulatorConfig(fruit=fruit, variety="Orange"), CameraConfig(width=640, height=480)
    )
    with pytest.raises(InputError, match=cause):
        measure_ball(belt.frames(), 70, None)


def test_a_camera_s_height_corrects_fruit_that_stands_taller_than_the_ball():
    def seen_px(diameter_mm):
        return 900 * diameter_mm / (500 - diameter_mm / 2)

    scale = Scale(
        ball_mm=60, ball_px=seen_px(60), height_mm=500, frame_wh=(1, 1), calibrated_utc=""
    )
    assert [scale.millimetres(seen_px(mm)) for mm in np.array([45, 60, 100])] == [45, 60, 100]
