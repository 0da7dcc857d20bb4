"""A simulated line of two cameras under a tinted lamp, set up by touch alone."""

from itertools import cycle

import numpy as np
import pytest
from playwright.sync_api import expect

from edge.settings.cameras import CameraConfig
from edge.settings.config import SimulatorConfig
from edge.simulator.belt import SimulatedBelt
from tests.browser import console, look, touch, type_by_touch
from tests.conftest import needs, until
from tests.station import SMALL, network_camera, serving, with_stand_in_pins

pytestmark = needs("chromium")

TWO_CAMERAS = {
    "fruit": 20_000,
    "stops": False,
    "cameras": 2,
    "camera_offset": 0.4,
    "camera_mirrored": True,
    "tint": [1.15, 1, 0.8],
}
GATES = [{"outlets": ["bad", "medium", "recheck"], "distance_mm": 900, "pin": 7}]
SORTER = {"rehearse": True, "view_mm": 800, "gates": GATES, "ready_pin": 11}


def saved(page, name):
    touch(page, name)
    expect(page.locator("output")).to_contain_text("Saving")
    expect(page.locator("output")).to_contain_text("Saved.")


def drag(page, label, to, meanwhile=lambda: None):
    """To a share of the picture. An alarm that comes or goes resizes that, so it may take two."""
    grip = page.get_by_role("slider", name=label)

    def has_arrived():
        grip.hover()
        page.mouse.down()
        meanwhile()
        picture = page.locator("#cropping").bounding_box()
        page.mouse.move(picture["x"] + to * picture["width"], picture["y"] + to * picture["height"])
        page.mouse.up()
        return float(grip.get_attribute("aria-valuenow")) == pytest.approx(to, abs=0.005)

    until(has_arrived)


def test_two_cameras_are_set_up_from_the_screen(browser, commands):
    pins = with_stand_in_pins(commands)
    settings = {"simulator": TWO_CAMERAS, "sorter": SORTER, "belt": {"direction": "right"}}
    with serving(commands, **settings) as service, console(browser, service, "#more") as page:

        def now():
            return service.http.get("/api/setup").json()

        service.until_alarm("do not see the same fruit")
        touch(page, "Set-up")
        expect(page.locator("#readings")).to_contain_text("Bring the camera nearer")
        expect(page.locator("#readings")).to_contain_text("✓ Blur")
        look(page, "set-up-picture")

        touch(page, "2 Colour")
        saved(page, "Simulate: Grey card")
        for camera in ("Camera 2", "Camera 1"):
            touch(page, camera)
            saved(page, "Balance the colours")
        look(page, "set-up-colour")
        for camera in now()["cameras"]:
            assert camera["colour_gains"] == pytest.approx([1 / 1.15, 1, 1 / 0.8], abs=0.02)

        touch(page, "3 Belt")
        saved(page, "Simulate: Fruit")
        touch(page, "+")
        touch(page, "+")
        drag(page, "Left edge", 0.1)
        drag(page, "Edge of lane 1", 0.36)
        look(page, "set-up-belt")
        saved(page, "Save")
        assert now()["belt"]["lanes"] == 3
        assert 0.34 < now()["belt"]["lane_edges"][0] < 0.38
        assert now()["cameras"][0]["crop"][0] == pytest.approx(0.1, abs=0.02)
        assert now()["gates"][0]["distance_mm"] == pytest.approx(860, abs=8)
        touch(page, "Rollers")
        saved(page, "Save")
        saved(page, "Undo")
        assert not now()["belt"]["rollers"]

        touch(page, "4 Size")
        saved(page, "Simulate: Ball")
        for camera in (1, 2):
            touch(page, f"Calibrate camera {camera}")
            type_by_touch(page, page.locator("[name=ball]"), "70")
            touch(page, "Calibrate")
            touch(page, "Use it")
            expect(page.locator("#sizing")).to_contain_text("Calibrated")
            page.go_back()
        assert [camera["sized"] for camera in now()["cameras"]] == [True, True]

        touch(page, "5 Cameras")
        saved(page, "Simulate: Fruit")
        service.until_more_fruit(50)
        saved(page, "Find the cameras' places")
        expect(page.locator("#step")).to_contain_text("It is mirrored.")
        look(page, "set-up-cameras")

        touch(page, "6 Gates")
        page.get_by_text("Pulse gate 1").tap()
        expect(page.locator("output")).to_contain_text("Fruit may be on the belt")
        saved(page, "Simulate: Nothing")
        before = len(pins())

        def has_pulsed():
            with page.expect_response("**/pulse") as answer:
                page.get_by_text("Pulse gate 1").tap()
            return answer.value.ok

        until(has_pulsed)
        until(lambda: [level for _, pin, level in pins()[before:] if pin == 7] == [1, 0])
        look(page, "set-up-gates")

        saved(page, "Simulate: Fruit")
        service.until_more_fruit(30)
        touch(page, "Line")
        touch(page, "Camera 2")
        look(page, "two-cameras")
        assert "same fruit" not in str(service.health())
        assert all(one["diameter_mm"] and one["views"] > 3 for one in service.fruit[-8:])
        service.stop()

    with serving(commands, **settings) as service:
        until(service.health)
        assert service.http.get("/api/setup").json()["cameras"][1]["mirrored"]


def test_a_late_picture_does_not_take_an_edge_from_under_the_finger(browser, commands):
    with serving(commands) as service, console(browser, service, "#more") as page:

        def hold_pictures():
            page.route("**/api/setup/picture*", lambda route: route.abort())
            expect(page.get_by_text("NO LIVE PICTURE")).to_be_visible()

        touch(page, "Set-up")
        touch(page, "3 Belt")
        drag(page, "Left edge", 0.1, hold_pictures)
        saved(page, "Save")
        (camera,) = service.http.get("/api/setup").json()["cameras"]
        assert camera["crop"][0] == pytest.approx(0.1, abs=0.005)


def test_no_gate_is_pulsed_unless_the_belt_is_seen_to_be_empty(commands):
    with_stand_in_pins(commands)
    line = {"sorter": SORTER | {"rehearse": False}, "belt": {"direction": "right"}}
    with network_camera() as camera:
        camera.spoil = np.zeros_like
        with serving(commands, source=camera.url, bundle="starter", **line) as service:

            def pulse():
                return service.http.post("/api/setup/gates/1/pulse")

            service.until_alarm("is black")
            assert "Fruit may be on the belt" in pulse().text
            empty = SimulatedBelt(SimulatorConfig(fruit=0), CameraConfig(**SMALL)).frames()
            pictures = cycle([frame.image_bgr for frame in empty])
            camera.spoil = lambda _: next(pictures)
            until(lambda: pulse().is_success)
            camera.spoil = np.zeros_like
            service.until_alarm("is black")
            until(lambda: "Fruit may be on the belt" in pulse().text)


def test_what_cannot_be_is_refused_and_changes_nothing(commands):
    with serving(commands) as service:
        service.until_ready()
        refusals = [
            service.http.patch("/api/setup", json={"crop": [0.5, 0, 0.5, 1]}),
            service.http.patch("/api/setup", json={"lanes": 2, "lane_edges": [0.2, 0.4]}),
            service.http.patch("/api/setup?camera=2", json={"rollers": True}),
            service.http.post("/api/setup/align"),
            service.http.post("/api/setup/gates/1/pulse"),
            service.http.post("/api/setup/undo"),
        ]

        assert [refusal.status_code for refusal in refusals] == [400] * 6
        assert not service.http.get("/api/setup").json()["starting"]
        assert not list((commands.folder / "state").glob("setup-*"))
