"""edge-grade run, with the starter's real models."""

import json
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing
from importlib.metadata import version

import cv2
import numpy as np
import pytest

from edge.camera.sources import open_source
from edge.media.pictures import write_picture
from edge.media.video import truth_file
from edge.settings.cameras import CameraConfig
from tests.conftest import needs

FRUIT_FIELDS = {
    *("box", "score", "variety", "confidence", "gap", "route"),
    *("grade", "grade_confidence", "attention", "attention_peak", "outlet"),
}


def test_each_fruit_gets_one_line_and_one_record(commands, belt_video):
    fruits = commands.json_lines("run", "--source", belt_video)
    assert [fruit["id"] for fruit in fruits] == list(range(1, 25))
    assert all(FRUIT_FIELDS | {"lot"} <= set(fruit) and fruit["simulated"] for fruit in fruits)
    with closing(sqlite3.connect(commands.folder / "state" / "records.sqlite")) as records:
        stored = records.execute("SELECT id, grade, outlet, box FROM fruit").fetchall()
    assert stored == [(f["id"], f["grade"], f["outlet"], json.dumps(f["box"])) for f in fruits]
    (lot,) = commands.json_lines("lots")
    assert (lot["id"], lot["fruit"], lot["simulated"]) == (1, 24, True)


def test_drawn_fruit_is_graded_as_it_was_drawn(commands, belt_video):
    truth = json.loads(truth_file(belt_video).read_text())["fruits"]
    fruits = commands.json_lines("run", "--source", belt_video)
    for lane in range(3):
        found = [f for f in fruits if (f["box"][1] + f["box"][3]) // 2 // 240 == lane]
        drawn = [fruit for fruit in truth if fruit["lane"] == lane]
        for fruit, true in zip(found, drawn, strict=True):
            assert fruit["outlet"] == "recheck" or fruit["variety"] == true["variety"]
            assert fruit["outlet"] != "good" or true["grade"] == "good"
    assert sum(fruit["outlet"] == "recheck" for fruit in fruits) <= 4


@pytest.mark.parametrize("direction", ["right", "left"])
def test_real_cutouts_are_counted_exactly_at_top_speed(commands, photos, direction):
    fast = ("--step", 1.2, "--spacing", 2.5, "--direction", direction)
    cutouts = photos / "cutouts_lemon" / "val"
    commands.run(
        "edge-grade", "simulate", "--out", "a.mp4", "--fruit", 90, "--photos", cutouts, *fast
    )
    fruits = commands.json_lines("run", "--source", "a.mp4")
    assert len(fruits) == 90
    assert not any("motion_unsure" in fruit["doubts"] for fruit in fruits)


@pytest.mark.parametrize("seed", range(3))
def test_an_empty_belt_gives_no_fruit(commands, seed):
    commands.run("edge-grade", "simulate", "--out", "empty.mp4", "--fruit", 0, "--seed", seed)
    assert commands.json_lines("run", "--source", "empty.mp4") == []


def test_a_folder_of_frames_is_graded_past_an_unreadable_one(commands, belt_video):
    for frame in open_source(str(belt_video), CameraConfig()).frames:
        write_picture(commands.folder / "frames" / f"{frame.index}.jpg", frame.image_bgr)
    (commands.folder / "frames" / "9.jpg").write_text("not a picture")
    result = commands.run("edge-grade", "run", "--source", "frames", "--json", fails=True)
    assert len(result.stdout.splitlines()) == 24
    assert "9.jpg is not a picture" in result.stderr


def test_the_default_source_is_the_simulated_belt_and_needs_no_screen(commands):
    (commands.folder / "short.yaml").write_text("simulator: {fruit: 6, stops: false}")
    result = commands.run("edge-grade", "run", "--config", "short.yaml", "--out", "overlay.mp4")
    assert "Graded 6 simulated fruit" in result.stderr
    assert cv2.VideoCapture(str(commands.folder / "overlay.mp4")).read()[1].shape == (764, 1280, 3)


def test_sigterm_settles_and_records_the_fruit_in_view(commands):
    with commands.start("edge-grade", "run", "--headless", "--json") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        later = process.stdout.readlines()
    assert process.returncode == 0
    assert 3 < len(later) + 1 == commands.json_lines("lots")[0]["fruit"] < 100


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--source", "87"], "Cannot open camera 87"),
        (["--source", "/dev/video87"], "Cannot open camera /dev/video87"),
        (["--source", "csi:7"], "'csi:7'"),
        (["--source", "gone.mp4"], "no file or folder 'gone.mp4'"),
        (["--source", "notes.mp4"], "notes.mp4 is not a video"),
        (["--source", "empty"], "no pictures in empty"),
        (["--source", "notes.mp4", "--out", "notes.mp4"], "would overwrite the source"),
        (["--bundle", "empty"], "empty is not a bundle"),
        (["--state", "notes.mp4"], "Cannot use the records"),
        (["--config", "gone.yaml"], "Cannot read gone.yaml"),
        (["--require-source"], "No source is configured"),
    ],
)
def test_a_fault_is_named_and_opens_no_lot(commands, arguments, cause):
    (commands.folder / "notes.mp4").write_text("not a video")
    (commands.folder / "empty").mkdir()
    result = commands.run("edge-grade", "run", *arguments, fails=True)
    assert cause in result.stderr
    assert not result.stdout
    assert not (commands.folder / "state" / "records.sqlite").exists()


def test_a_stream_s_password_is_never_shown(commands):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        url = f"rtsp://admin:hunter2@127.0.0.1:{refusing.getsockname()[1]}/belt"
        refused = commands.run("edge-grade", "run", "--source", url, fails=True)
    assert "Cannot open rtsp://127.0.0.1" in refused.stderr
    assert "hunter2" not in refused.stderr + str(commands.json_lines("check", "--source", url))


def xdotool(commands, *arguments):
    run = subprocess.run(
        ["xdotool", *arguments],
        env=commands.environment,
        capture_output=True,
        text=True,
        timeout=60,
    )
    return run.stdout.split()


@needs("Xvfb")
@needs("xdotool")
def test_q_in_the_window_stops_grading(commands, screen):
    (commands.folder / "long.yaml").write_text("simulator: {fruit: 5000}")
    with commands.start("edge-grade", "run", "--config", "long.yaml") as process:
        try:
            window = xdotool(commands, "search", "--sync", "--onlyvisible", "--name", "Q stops")[0]
            for _ in range(60):
                xdotool(commands, "windowfocus", window, "key", "q")
                if process.poll() is not None:
                    break
                time.sleep(0.5)
        finally:
            process.kill()
    assert process.returncode == 0


@needs("Xvfb")
def test_grading_outlives_its_screen(commands, screen):
    (commands.folder / "short.yaml").write_text("simulator: {fruit: 30}")
    with commands.start("edge-grade", "run", "--config", "short.yaml") as process:
        process.stdout.readline()
        screen.terminate()
        _, log = process.communicate(timeout=120)
    assert "Grading goes on" in log
    assert "Graded 30 simulated fruit" in log


def test_the_same_seed_gives_the_same_belt(commands):
    for name in ("a", "b"):
        commands.run("edge-grade", "simulate", "--out", f"{name}.mp4", "--fruit", 2, "--step", 1)
    first, second = (np.fromfile(commands.folder / f"{name}.mp4", np.uint8) for name in "ab")
    assert np.array_equal(first, second)


def test_check_names_each_fault(commands):
    assert "FAULT" not in commands.run("edge-grade", "check").stdout
    found = commands.run("edge-grade", "check", "--source", "87", fails=True).stdout
    assert "FAULT camera  Cannot open camera 87" in found
    assert "ok    bundle" in found
    write_picture(
        commands.folder / "grey" / "1.png", np.arange(256, dtype=np.uint8).reshape(16, 16)
    )
    assert "no colour" in commands.run("edge-grade", "check", "--source", "grey", fails=True).stdout


@pytest.mark.parametrize("direction", ["left", "down"])
def test_skipping_frames_keeps_each_lane_s_count_and_order(commands, direction):
    belt = ("--fruit", 60, "--seed", 8, "--spacing", 1.15, "--direction", direction, "--step", 0.25)
    commands.run("edge-grade", "simulate", "--out", "a.mp4", *belt)
    (commands.folder / "lanes.yaml").write_text("belt: {lanes: 3}")
    fruits = commands.json_lines("run", "--source", "a.mp4", "--config", "lanes.yaml")
    truth = json.loads((commands.folder / "a.truth.json").read_text())["fruits"]
    for lane in range(3):
        found = [fruit for fruit in fruits if fruit["lane"] == lane + 1]
        drawn = [fruit for fruit in truth if fruit["lane"] == lane]
        for fruit, true in zip(found, drawn, strict=True):
            assert fruit["route"] == "unsure" or fruit["variety"] == true["variety"]


def test_bench_names_a_rate_and_records_nothing(commands, belt_video):
    (found,) = commands.json_lines("bench", "--source", belt_video)
    assert (found["fruit"], found["searched"] < found["frames"] / 2) == (24, True)
    assert 0 < found["holds_fruit_per_s"] < found["fruit_per_s"]
    assert "grade, a view" in found["stages_ms"]
    assert not (commands.folder / "state").exists()


def test_the_version_is_the_package_s(commands):
    assert commands.run("edge-grade", "--version").stdout == f"edge-grade {version('edge-grade')}\n"
