"""A shift at the console, on a running line."""

import json
import re

import numpy as np
from playwright.sync_api import expect

from edge.media.pictures import pictures_in
from edge.recipes import load_recipe
from tests.browser import console, look, touch, type_by_touch
from tests.conftest import free_port, needs, until
from tests.station import SMALL, network_camera, serving

pytestmark = needs("chromium")

LOT_NAME = "<b>Truck</b> 7"


def test_a_shift(browser, commands, photos):
    tomatoes = photos / "cutouts_fruits360" / "all" / "Tomato_Maroon_1"
    belt = {"fruit": 20_000, "stops": False, "photos": str(tomatoes)}
    with serving(commands, simulator=belt) as service, console(browser, service) as page:
        touch(page, "New lot")
        page.get_by_label("Name").fill(LOT_NAME)
        page.get_by_label("Name").press("Enter")
        type_by_touch(page, page.get_by_label("Grower"), [*"Mux⌫", "é+/", "ñ", "abc", *"oz"])
        expect(page.get_by_text("Open lot")).to_be_in_viewport(ratio=1)
        look(page, "keyboard")
        touch(page, "Done")
        touch(page, "eu-lemons")
        touch(page, "Open lot")
        expect(page.locator("#new-lot output")).to_contain_text("not calibrated")
        look(page, "new-lot")
        touch(page, "by-grade")
        touch(page, "Open lot")
        expect(page.locator("#lot")).to_have_text(f"Lot 2 · {LOT_NAME} · Muñoz")

        expect(page.locator("#live")).to_have_class("live")
        expect(page.locator("#unsure")).to_have_text(re.compile(r"\d\d"))
        touch(page, "Review")
        expect(page.locator("#review .tiles button").nth(5)).to_be_visible()
        first = page.locator("#review .tiles button").first
        number = first.get_attribute("value")
        first.tap()
        touch(page, "medium")
        expect(page.locator("#fruit")).to_contain_text("Saved as medium")
        page.get_by_label("Its true variety").select_option("Vine-Tomato")
        expect(page.locator("#fruit")).to_contain_text("Saved as Vine-Tomato")
        stored = service.http.get(f"/api/fruit/{number}").json()
        assert stored["correction"] == {"grade": "medium", "variety": "Vine-Tomato"}
        assert stored["outlet"] == "recheck"
        touch(page, "Next fruit")
        expect(page.locator("#fruit h2")).not_to_contain_text(f"Fruit {number} ")

        touch(page, "Teach")
        page.locator("#teach [name=name]").fill("Kumato")
        for index in range(4):
            page.locator("#teach .tiles button").nth(index).tap()
        page.locator("#teach [name=photos]").set_input_files(next(pictures_in(tomatoes)))
        page.locator("#teach button.main").tap()
        expect(page.locator("#teach")).to_contain_text("Kumato now has 5 pictures")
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
        assert "Muñoz" in download.value.path().read_text("utf-8")
        assert download.value.path().read_text("utf-8").startswith("\ufeffid,")


def calibrate(page):
    page.get_by_label("The ball's diameter").fill("70,0")
    touch(page, "Calibrate")
    expect(page.locator("dialog")).to_contain_text("70 mm is")


def test_size_is_calibrated_through_a_live_stream_and_can_be_undone(browser, commands):
    with (
        network_camera(variety="Ball") as camera,
        serving(commands, source=camera.url, bundle="starter") as service,
        console(browser, service, "#size") as page,
    ):
        page.get_by_label("The ball's diameter").fill("7")
        touch(page, "Calibrate")
        expect(page.locator("#sizing")).to_contain_text("is not a number from 10 to 300")
        calibrate(page)
        touch(page, "Use it")
        expect(page.locator("#sizing")).to_contain_text("Calibrated: 70 mm is")
        scale = service.http.get("/api/choices").json()["scale"]
        page.get_by_label("The ball's diameter").fill("77")
        touch(page, "Calibrate")
        expect(page.locator("dialog")).to_contain_text(re.compile(r"change by \+(9|10|11)[.%]"))
        assert service.http.get("/api/choices").json()["scale"] == scale
        look(page, "size")
        touch(page, "Use it")
        expect(page.locator("#sizing")).to_contain_text("Calibrated: 77 mm is")
        touch(page, "Undo")
        expect(page.locator("#sizing")).to_contain_text("undone")
        assert service.http.get("/api/choices").json()["scale"] == scale


def test_a_standard_is_taught_measured_tried_and_reported(browser, commands):
    oranges = {"fruit": 20_000, "stops": False, "variety": "Orange", "spacing_diameters": 1.6}
    camera = SMALL | {"width": 960, "height": 540}
    (commands.folder / "ball.yaml").write_text(json.dumps({"camera": camera}))
    commands.run("edge-grade", "calibrate-size", "--ball-mm", 70, "--config", "ball.yaml")
    with (
        serving(commands, camera=camera, simulator=oranges, recipe="eu-oranges") as service,
        console(browser, service) as page,
    ):
        expect(page.locator("#rejects button")).to_have_count(6)
        expect(page.locator("#sizes div").nth(2)).to_be_visible()
        look(page, "line")
        page.locator("#rejects button").first.tap()
        touch(page, "Write a note")
        expect(page.locator("#note")).to_contain_text("should go to the outlet")
        touch(page, "medium")
        touch(page, "Write a note")
        expect(page.locator("#note")).to_contain_text("corrected to medium")
        look(page, "fruit")
        touch(page, "Withdraw")
        expect(page.locator("#fruit")).to_contain_text("withdrawn")
        touch(page, "Review")
        touch(page, "Passed")
        expect(page.locator("#review .tiles button").first).not_to_contain_text("bad")
        look(page, "review")

        touch(page, "Teach")
        touch(page, "Own name…")
        type_by_touch(page, page.get_by_label("Your grade's name"), [*"Top", "Done"])
        touch(page, "counts as good")
        good = page.locator("#teach .tiles button", has_text="good")
        good.first.tap()
        touch(page, "Teach from 1")
        expect(page.locator("dialog")).to_contain_text("At least 5")
        touch(page, "Cancel")
        for index in range(1, 6):
            good.nth(index).tap()
        look(page, "teach")
        touch(page, "Teach from 6")
        expect(page.locator("#lessons")).to_contain_text("Lesson 2: Orange, Top · in force")
        expect(page.locator("#lessons")).to_contain_text("On 6 good and 0 bad fruit held out")
        until(lambda: any((f["grade"], f["lessons"]) == ("Top", "2") for f in service.fruit))
        touch(page, "Teach")
        touch(page, "bad")
        touch(page, "Teach from the next 50 fruit")
        expect(page.locator("#waiting")).to_contain_text(re.compile(r"[1-4]\d of 50"))
        touch(page, "Finish now")
        expect(page.locator("#lessons")).to_contain_text("Lesson 3: Orange, bad")
        look(page, "lessons")
        page.locator(".list > div", has_text="Lesson 1").get_by_text("Roll back").tap()
        touch(page.locator("dialog"), "Roll back")
        expect(page.locator("#lessons")).to_contain_text("Top · removed")

        touch(page, "Size")
        page.get_by_label("How many").fill("10")
        page.get_by_label("in grams").fill("1800")
        touch(page, "Calibrate weight")
        expect(page.locator("#weighing")).to_contain_text("✓ Weight is calibrated")

        touch(page, "Recipe")
        expect(page.locator("#moved")).to_have_text(re.compile(r"^0 of \d\d"))
        page.get_by_label("Add a limit").select_option("blemish_share")
        for _ in range(3):
            touch(page.get_by_role("group", name="Strictness"), "+")
        for _ in range(8):
            touch(page.get_by_role("group", name="blemished skin from"), "\N{MINUS SIGN}")
        expect(page.locator("#trial[aria-busy=false] .tiles")).to_contain_text("→ reject")
        look(page, "recipe")
        touch(page, "Save")
        expect(page.locator("#recipe-screen")).to_contain_text("from the next lot on")
        saved = load_recipe("eu-oranges", commands.folder / "state")
        assert (saved.strictness, saved.rules[0].blemish_share.min) == (1.5, 0.01)
        touch(page, "New lot")
        touch(page, "Open lot")
        expect(page.locator("#lot")).to_have_text("Lot 2")
        versions = (service.http.get(f"/api/lots/{n}/report?format=json").json() for n in (1, 2))
        assert [one["recipe"]["version"] == saved.version for one in versions] == [False, True]

        touch(page, "Reports")
        page.locator("a[href='#report/1']").tap()
        report = page.frame_locator("iframe").locator("body")
        expect(report).to_contain_text(
            re.compile("Class I, to class-I.*Why fruit was culled", re.S)
        )
        expect(report).to_contain_text("Of the weight")
        look(page, "pack-out")
        touch(page, "Reports")
        touch(page, "Totals")
        touch(page, "Variety")
        expect(page.locator("#totals")).to_contain_text(re.compile(r"Orange: \d+ · [\d.]+ kg"))
        look(page, "totals")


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
        expect(alarms).to_contain_text("Start it again")
        expect(live).to_have_class("stale")
        look(page, "no-contact")


def test_a_kiosk_signs_in_by_touch_and_comes_to_what_it_asked_for(browser, commands):
    commands.environment["EDGE_CONSOLE_TOKEN"] = "a_token+for/this-test"
    keys = ["a", "é+/", "_", "abc", *"token", "é+/", "+", "abc", *"for", "é+/", "/", "abc"]
    with serving(commands) as service, console(browser, service, "#size") as page:
        field = page.get_by_label("token")
        type_by_touch(page, field, [*keys, *"this-tes"])
        touch(page, "Sign in")
        expect(page.get_by_text("That is not the token")).to_be_visible()
        field.fill("")
        type_by_touch(page, field, [*keys, *"this-test"])
        look(page, "sign-in")
        touch(page, "Sign in")
        expect(page.locator("#size")).to_contain_text("not calibrated")
        touch(page, "More")
        touch(page, "Sign out")
        expect(field).to_be_visible()
