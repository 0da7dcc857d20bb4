"""The console in real Chromium, by touch. With SCREENSHOTS=DIR, each state is photographed."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from edge.media.pictures import pictures_in
from tests.conftest import free_port, needs, until
from tests.station import SMALL, network_camera, serving

pytestmark = needs("chromium")
expect.set_options(timeout=60_000)

LOT_NAME = "<b>Truck</b> 7"
SCREENS = {"small": {"width": 1024, "height": 600}, "large": {"width": 1920, "height": 1080}}
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@contextmanager
def console(browser, service):
    until(service.health)
    with browser.new_context(viewport=SCREENS["small"], has_touch=True) as context:
        page, asked, faults = context.new_page(), [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda fault: faults.append(fault))
        page.goto(service.url)
        yield page
    assert faults == []
    assert all(url.startswith((service.url, "blob:", "data:")) for url in asked)


def touch(page, name):
    page.locator("a:visible, button:visible").get_by_text(name, exact=True).tap()


def look(page, state):
    """At both sizes, the page itself does not scroll and every target is large."""
    for name in ("large", "small"):
        page.set_viewport_size(SCREENS[name])
        assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        heights = page.locator("a:visible, button:visible").evaluate_all(
            "targets => targets.map(target => target.offsetHeight).filter(Boolean)"
        )
        assert min(heights) >= 50
        if folder := os.environ.get("SCREENSHOTS"):
            page.wait_for_timeout(400)
            page.screenshot(path=Path(folder, f"{state}-{name}.png"))


def test_a_shift(browser, commands, photos):
    tomatoes = photos / "cutouts_fruits360" / "all" / "Tomato_Maroon_1"
    belt = {"fruit": 20_000, "stops": False, "photos": str(tomatoes)}
    with serving(commands, simulator=belt) as service, console(browser, service) as page:
        touch(page, "New lot")
        page.get_by_label("Name").fill(LOT_NAME)
        page.get_by_label("Grower").tap()
        for key in "Hilx⌫l":
            touch(page, key)
        look(page, "keyboard")
        touch(page, "Done")
        touch(page, "eu-lemons")
        touch(page, "Open lot")
        expect(page.locator("#new-lot output")).to_contain_text("not calibrated")
        look(page, "new-lot")
        touch(page, "by-grade")
        touch(page, "Open lot")
        expect(page.locator("#lot")).to_have_text(f"Lot 2 · {LOT_NAME} · Hill")

        expect(page.locator("#live")).to_have_class("live")
        expect(page.locator("#unsure")).to_have_text(re.compile(r"\d\d"))
        touch(page, "Review")
        expect(page.locator("#review .tiles button").nth(5)).to_be_visible()
        first = page.locator("#review .tiles button").first
        number = first.get_attribute("value")
        first.tap()
        touch(page, "medium")
        expect(page.locator("#fruit output")).to_contain_text("Saved as medium")
        page.get_by_label("Its true variety").select_option("Vine-Tomato")
        expect(page.locator("#fruit output")).to_contain_text("Saved as Vine-Tomato")
        stored = service.http.get(f"/api/fruit/{number}").json()
        assert stored["correction"] == {"grade": "medium", "variety": "Vine-Tomato"}
        assert stored["outlet"] == "recheck"
        touch(page, "Next fruit")
        expect(page.locator("#fruit h2")).not_to_contain_text(f"Fruit {number} ")

        touch(page, "Teach")
        expect(page.locator("#teach")).not_to_have_attribute("inert", "")
        page.locator("#teach [name=name]").fill("Kumato")
        for index in range(4):
            page.locator("#teach .tiles button").nth(index).tap()
        page.locator("#teach [name=photos]").set_input_files(next(pictures_in(tomatoes)))
        page.locator("#teach button.main").tap()
        expect(page.locator("#teach output")).to_contain_text("Kumato now has 5 pictures")
        until(lambda: any(fruit["variety"] == "Kumato" for fruit in service.fruit))

        touch(page, "New lot")
        touch(page, "Open lot")
        expect(page.locator("#lot")).to_have_text("Lot 3")
        touch(page, "Reports")
        expect(page.locator(".list > div")).to_have_count(3)
        look(page, "reports")
        page.locator("a[href='#report/2']").tap()
        report = page.frame_locator("iframe")
        expect(report.locator("h1")).to_have_text(f"Lot 2: {LOT_NAME}")
        expect(report.locator("body")).to_contain_text("Kumato")
        look(page, "report")
        page.evaluate("frames[0].print = () => (window.printed = true); 0")
        touch(page, "Print")
        assert page.evaluate("window.printed")
        with page.expect_download() as download:
            touch(page, "CSV")
        assert "Kumato" in download.value.path().read_text()


def test_size_is_calibrated_while_the_line_runs_and_then_shown(browser, commands):
    balls = {"fruit": 20_000, "stops": False, "variety": "Ball"}
    camera = SMALL | {"width": 1280, "height": 720}
    with (
        serving(commands, camera=camera, simulator=balls) as service,
        console(browser, service) as page,
    ):
        touch(page, "Size")
        expect(page.locator("#size output")).to_contain_text("not calibrated")
        page.get_by_label("The ball's diameter").fill("70,0")
        touch(page, "Calibrate")
        expect(page.locator("#size output")).to_contain_text("Calibrated: 70 mm is")
        look(page, "size")
        assert service.http.post("/api/lots", json={"recipe": "eu-oranges"}).is_success
    oranges = balls | {"variety": "Orange"}
    with (
        serving(commands, camera=camera, simulator=oranges) as service,
        console(browser, service) as page,
    ):
        expect(page.locator("#rejects button")).to_have_count(6)
        expect(page.locator("#sizes div").nth(2)).to_be_visible()
        look(page, "line")
        page.locator("#rejects button").first.tap()
        touch(page, "Write a note")
        expect(page.locator("#note")).to_contain_text("was graded bad")
        touch(page, "bad")
        expect(page.locator("#fruit output")).to_contain_text("Saved as bad")
        look(page, "fruit")
        touch(page, "Review")
        touch(page, "Passed")
        expect(page.locator("#review .tiles button").first).not_to_contain_text("bad")
        look(page, "review")
        touch(page, "Teach")
        page.locator("#teach .tiles button").first.tap()
        expect(page.locator("#teach button.main")).to_have_text("Teach from 1")
        look(page, "teach")


def test_each_fault_is_unmistakable_and_clears_by_itself(browser, commands):
    absent_broker = {"host": "127.0.0.1", "port": free_port(), "tls": False, "station": "a"}
    with (
        network_camera() as camera,
        serving(commands, source=camera.url, mqtt=absent_broker) as service,
        console(browser, service) as page,
    ):
        state, alarms, live = map(page.locator, ("#state", "#alarms", "#live"))
        expect(alarms).to_have_text(re.compile("^. The MQTT broker at .*settings.$"))
        expect(state).to_contain_text("Grading")
        expect(live).to_have_class("live")
        look(page, "warning")
        camera.spoil = np.zeros_like
        expect(alarms).to_contain_text("The picture is black. Check the lamp")
        expect(state).to_contain_text("NOT READY")
        expect(live.get_by_text("NO LIVE PICTURE")).to_be_visible()
        look(page, "camera-fault")
        camera.spoil = None
        expect(state).to_contain_text("Grading")
        expect(live).to_have_class("live")
        service.process.kill()
        expect(state).to_contain_text("NO CONTACT")
        expect(live).to_have_class("stale")
        look(page, "no-contact")


def test_a_browser_signs_in_with_the_token(browser, commands):
    commands.environment["EDGE_CONSOLE_TOKEN"] = token = "a-token-for-this-test"
    with serving(commands) as service, console(browser, service) as page:
        for typed in ("wrong", token):
            page.get_by_label("token").fill(typed)
            touch(page, "Sign in")
            if typed == "wrong":
                expect(page.get_by_text("That is not the token")).to_be_visible()
                look(page, "sign-in")
        expect(page.locator("#lot")).to_have_text("Lot 1")
