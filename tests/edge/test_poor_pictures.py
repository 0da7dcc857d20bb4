"""A picture that is too poor to grade passes no fruit, and drops ready."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge.grading.grader import open_grader
from edge.inspection.clarity import fault_in_view
from edge.inspection.lookout import Lookout
from edge.inspection.views import cut_view, whole_view
from edge.media.pictures import pictures_in, read_bgr
from edge.service.alarms import BeltAlarms
from edge.settings.cameras import CameraConfig
from edge.settings.config import Config, SimulatorConfig
from edge.simulator.belt import SimulatedBelt
from edge.system.health import Health
from tests.line import LOT, Line

CAMERA = CameraConfig(width=640, height=360)
SPOILT = {
    "blurred": lambda picture, size: cv2.GaussianBlur(picture, (0, 0), size / 10),
    "smeared": lambda picture, size: cv2.blur(picture, (size // 3, 1)),
    "hazy": lambda picture, _: picture // 4 + 150,
    "dark": lambda picture, _: picture // 7,
    "overexposed": lambda picture, _: cv2.add(picture, (240, 240, 240, 0)),
}


@pytest.fixture(scope="module")
def crops():
    """Drawn fruit, at the belt's rated speed."""
    settings = SimulatorConfig(fruit=40, step_diameters=1.2, stops=False)
    belt = SimulatedBelt(settings, CameraConfig())
    frames, corners = [frame.image_bgr for frame in belt.frames()], np.array([-0.5, -0.5, 0.5, 0.5])
    return [
        cut_view(
            frames[one["frame"]], np.tile(one["centre"], 2) + one["length_px"] * corners, 1, 224
        ).crop_bgr
        for one in belt.truth()["fruits"]
    ]


@pytest.mark.parametrize("fault", SPOILT)
def test_each_fault_of_a_view_is_named(crops, fault):
    assert set(map(fault_in_view, crops)) == {None}
    named = [fault_in_view(SPOILT[fault](crop, 200)) for crop in crops]
    assert None not in named
    assert max(named, key=named.count) == fault


def test_smooth_sound_fruit_is_no_poor_picture(photos):
    paths = [
        *pictures_in(photos / "cutouts_grocery"),
        *pictures_in(photos / "quality_tomato" / "val"),
    ]
    assert {fault_in_view(whole_view(read_bgr(path), 160).crop_bgr) for path in paths} == {None}


@pytest.mark.parametrize(
    "spoil",
    [None, SPOILT["blurred"], SPOILT["hazy"], lambda picture, _: SPOILT["blurred"](picture, 110)],
    ids=["clear", "blurred", "hazy", "too blurred to find any"],
)
def test_rotten_lemons_behind_a_bad_lens_never_pass_and_ready_drops(photos, spoil):
    settings = SimulatorConfig(
        fruit=18, seed=3, stops=False, photos=photos / "cutouts_lemon/val/bad"
    )
    health, raised = Health(lambda: 0), set()
    with open_grader(Config()) as grader:
        line, alarms = Line(grader, Config()), BeltAlarms(health)
        for frame in SimulatedBelt(settings, CAMERA).frames():
            for one in line.step(
                replace(frame, image_bgr=spoil(frame.image_bgr, 50)) if spoil else frame
            ):
                alarms.note_fruit(one)
            alarms.note_scene(line.scene, LOT)
            health.note_frame()
            raised |= {alarm.fault for alarm in health.alarms() if alarm.stops}
    assert "good" not in {one.decision.outlet for one in line.decided}
    assert any("The picture is too" in fault for fault in raised) == bool(spoil)
    assert spoil or not health.alarms()


@pytest.mark.parametrize(("fruit", "noticed"), [(12, True), (0, False)])
def test_things_that_ride_by_undetected_are_noticed_and_a_fixed_one_is_not(fruit, noticed):
    lookout, seen = Lookout(), set()
    for frame in SimulatedBelt(SimulatorConfig(fruit=fruit, stops=False), CAMERA).frames():
        cv2.circle(frame.image_bgr, (300, 120), 20, (0, 200, 250), -1)
        lookout.look(frame, np.zeros((0, 4)))
        seen.add((lookout.sees_things, lookout.fault))
    assert seen - {(False, None)} == ({(True, None)} if noticed else set())
