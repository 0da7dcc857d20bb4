"""Things in the way, gaps, restarts and closing a lot, through the commands and real models."""

import json
from contextlib import closing

import numpy as np
import pytest

from edge.media.video import VideoFile
from edge.settings.cameras import CameraConfig
from edge.settings.config import SimulatorConfig
from edge.simulator.belt import SimulatedBelt
from edge.simulator.sprites import place, read_cutout
from tests.conftest import until
from tests.station import SMALL, network_camera, serving

STARTER = ("--bundle", "starter")


@pytest.fixture(scope="module")
def pictures():
    belt = SimulatedBelt(SimulatorConfig(fruit=30, stops=False, seed=3), CameraConfig(**SMALL))
    return [frame.image_bgr for frame in belt.frames()]


def graded(commands, pictures, name="belt.mp4"):
    with closing(VideoFile(commands.folder / name, 30)) as video:
        for picture in pictures:
            video.write(picture)
    return commands.json_lines("run", "--source", name, *STARTER)


def test_a_hand_a_bar_and_steam_leave_the_count_exact(commands, photos):
    if not (maker := photos.parent / "cases" / "make_cases.py").exists():
        pytest.skip(f"there is no {maker}")
    cases = ("hand", "crossbar", "steam")
    commands.run("python", maker, photos, ".", *cases)
    for case in cases:
        count = json.loads((commands.folder / f"{case}.json").read_text())["count"]
        assert len(commands.json_lines("run", "--source", f"{case}.mp4")) == count, case


def test_very_small_fruit_beside_very_large_is_found_on_an_upright_picture(commands, photos):
    orange, lemon = (
        read_cutout(photos / "cutouts_grocery" / f"{n}.jpg") for n in ("Orange", "Lemon")
    )

    def film():
        for travel_px in range(0, 2800, 32):
            picture = np.full((1280, 720, 3), 60, np.uint8)
            for number in range(4):
                for across_px in (140, 590):
                    place(picture, orange, (across_px, travel_px - 150 - 300 * number), 200)
            for number in range(2):
                place(picture, lemon, (360, travel_px - 700 - 450 * number), 36, 50 * number)
            yield picture

    assert len(graded(commands, film())) == 10


def test_black_frames_on_a_running_or_a_stopped_belt_cost_no_fruit(commands, pictures):
    black, stopped = np.zeros_like(pictures[0]), [pictures[59]] * 5
    film = [*pictures[:25], *[black] * 9, *pictures[34:60], *stopped, *[black] * 90, *stopped]
    fruit = graded(commands, film + pictures[60:])
    assert len(fruit) == 30
    assert not any("camera_fault" in one["doubts"] for one in fruit)
    assert commands.json_lines("lots")[0]["blind_s"] == 0


def test_the_record_and_the_report_say_how_long_the_line_was_blind(commands, pictures):
    graded(commands, [*pictures[:20], *[np.zeros_like(pictures[0])] * 59, *pictures[79:]])
    assert commands.json_lines("lots")[0]["blind_s"] == 2
    assert "The line was blind for 2.0 s" in commands.run("edge-grade", "report").stdout


def test_a_video_that_goes_on_from_another_counts_nothing_twice(commands, pictures):
    first = graded(commands, pictures[:40] + [pictures[39]] * 5, "first.mp4")
    assert len(first) + len(graded(commands, pictures[39:], "second.mp4")) == 30
    for _ in range(2):
        assert len(commands.json_lines("run", "--source", "first.mp4", *STARTER)) == len(first)
    (commands.folder / "state" / "belt-recording-1.npz").write_text("damaged")
    assert (
        "counted again"
        in commands.run("edge-grade", "run", "--source", "second.mp4", *STARTER).stderr
    )


class Driver:
    """Shows a live camera the belt's pictures up to `until`, and then the last with new noise."""

    def __init__(self, pictures, until):
        self._pictures, self.until, self.at = pictures, until, 0
        self._rng = np.random.default_rng(0)

    def __call__(self, _):
        self.at = min(self.at + 1, self.until)
        picture = self._pictures[self.at]
        return picture // 4 * 4 + self._rng.integers(0, 4, picture.shape, np.uint8)


def drive_to(service, driver, picture):
    driver.until = picture
    until(lambda: driver.at == picture)
    frames = service.metrics()["frames_total"]
    until(lambda: service.metrics()["frames_total"] > frames + 10)


@pytest.mark.parametrize("lost", ["silent", "black"])
def test_a_live_camera_that_drops_out_for_a_moment_costs_no_fruit(commands, pictures, lost):
    def spoil(_):
        picture = driver(None)
        gone = None if lost == "silent" else np.zeros_like(picture)
        return gone if 30 <= driver.at < 39 else picture

    driver = Driver(pictures, 0)
    with network_camera() as camera:
        camera.spoil = spoil
        with serving(commands, *STARTER, source=camera.url) as service:
            service.until_ready()
            drive_to(service, driver, len(pictures) - 1)
            service.stop()
    assert len(service.fruit) == 30


def test_a_lot_closed_on_a_stopped_belt_is_final_with_its_last_fruit_and_a_restart_adds_none(
    commands, pictures
):
    def first_lot():
        return commands.json_lines("lots")[0]

    with network_camera() as camera:
        camera.spoil = driver = Driver(pictures, 0)
        with serving(commands, *STARTER, source=camera.url) as service:
            service.until_ready()
            drive_to(service, driver, 10)
            assert "final once" in commands.run("edge-grade", "lot", "close").stdout
            assert "Not final" in commands.run("edge-grade", "report", 1).stdout
            refusal = commands.run("edge-grade", "lot", "delete", 1, "--yes", fails=True)
            assert "under the camera" in refusal.stderr
            closed_with = first_lot()["fruit"]
            drive_to(service, driver, 55)
            final_with = until(lambda: (lot := first_lot())["final"] and lot["fruit"])
            service.stop()
        with serving(commands, *STARTER, source=camera.url) as service:
            service.until_ready()
            drive_to(service, driver, len(pictures) - 1)
            service.stop()
    assert closed_with < final_with == first_lot()["fruit"]
    assert sum(lot["fruit"] for lot in commands.json_lines("lots")) == 30
