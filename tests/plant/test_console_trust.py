"""Long lists, slow replies and outages, on stored lots beside a nearly empty belt."""

import json
import re
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect

from edge.console.app import STATIC
from edge.decision.judge import Judge
from edge.display.overlay import DOUBT_WORDS
from edge.recipes import Recipe
from edge.settings.config import Config
from edge.store.pictures import add_picture
from edge.store.records import Records, fruit_row
from tests.browser import console, look, touch
from tests.conftest import Commands, needs, until
from tests.factories import GRADES, evidence, manifest
from tests.station import serving

pytestmark = needs("chromium")

LOTS, UNSURE, PRUNED = 60, 130, 5
# Each screen, and what it shows once it has loaded.
SCREENS = {
    "new-lot": "eu-apples",
    "review/1/unsure": "has 130 such fruit",
    "fruit/9/unsure": "Fruit 9 went to",
    "teach": "Own name…",
    "lessons": re.compile("Lesson 1|No grade"),
    "recipe/1": "change outlet",
    "size": "plain ball",
    "reports": "Grower 59",
    "report/1": "Print",
    "totals": "Muñoz",
    "lot/1": "Muñoz",
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    commands = Commands(tmp_path_factory.mktemp("trust"))
    unsure = Judge(manifest(), Config()).decide([evidence((0.4, 0.4, 0.2), (0.5, 0.3, 0.2))])
    with closing(Records(commands.folder / "state")) as records, records.writing():
        run = records.start_run("a", "b", {"labels": {"grade": GRADES}})
        for grower in ("Muñoz", *(f"Grower {number}" for number in range(2, LOTS + 1))):
            records.open_lot(Recipe(name="by-grade"), {"grower": grower}, simulated=True)
        for number in range(UNSURE):
            fruit = records.add("fruit", fruit_row(unsure, 1, run, 1, 0) | {"arbiter_case": "a"})
            if number >= PRUNED:
                add_picture(records, fruit, 1, "unsure", unsure)
        said = {"model": "m", "variety": "Lime", "reasoning": "<i>Green</i> all over", "late": 1}
        records.add_verdict({"arbiter_case": "a", "answered_utc": "2027"} | said)
    sparse = {"fruit": 2000, "lanes": 1, "stops": False, "spacing_diameters": 100}
    with serving(commands, simulator=sparse) as service:
        yield service


@contextmanager
def held_back(page, pattern):
    """Requests that fit are answered only once this ends."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    yield lambda: until(lambda: page.wait_for_timeout(20) or held)
    for route in held:
        route.continue_()
    page.unroute(pattern)


def correction(service, fruit):
    return service.http.get(f"/api/fruit/{fruit}").json()["correction"]


def test_every_fruit_and_every_lot_can_be_reached(browser, service):
    with console(browser, service, "#reports") as page:
        expect(page.locator("#reports")).to_contain_text(f"50 of {LOTS} shown")
        touch(page, "Show more")
        expect(page.locator(".list > div")).to_have_count(LOTS)
        page.get_by_label("Search").fill("munoz")
        expect(page.locator(".list > div")).to_have_count(1)
        touch(page.locator("main"), "Review")
        expect(page.locator("#review h2")).to_contain_text("Of 5 no picture is kept")
        for shown in (30, 60, 90, 120):
            expect(page.locator("#review")).to_contain_text(f"{shown} of 125 shown")
            touch(page, "Show more")
        page.locator(".tiles button").nth(29).tap()
        page.reload()
        touch(page, "Next fruit")
        expect(page.locator("#place")).to_have_text("31 of 125")
        touch(page, "good")
        expect(page.locator("#fruit")).to_contain_text("Saved as good")
        touch(page, "Review")
        touch(page, "Show more")
        expect(page.locator(".tiles button").nth(30)).to_contain_text("good · variety?")
        touch(page, "Corrected")
        page.locator(".tiles button[value='100']").tap()
        page.go_back()
        expect(page.locator("#review [aria-pressed=true]")).to_have_text("Corrected")


def test_a_slow_answer_lands_on_its_own_fruit_and_no_touch_is_dropped(browser, service):
    with console(browser, service, "#fruit/50/unsure") as page:
        with held_back(page, re.compile("/50/(note|correction)")) as asked:
            for name in ("Write a note", "bad", "medium", "Next fruit"):
                touch(page, name)
            asked()
            touch(page, "good")
            expect(page.locator("#fruit")).to_contain_text("Saved as good")
        until(lambda: page.wait_for_timeout(20) or correction(service, 50) == {"grade": "medium"})
        assert correction(service, 49) == {"grade": "good"}
        expect(page.locator("#fruit")).to_contain_text("Saved as good")
        expect(page.locator("#note")).to_be_empty()
        touch(page, "Write a note")
        expect(page.locator("#note")).to_contain_text("said: “<i>Green</i> all over”")

        held = []
        page.route("**/49/correction", lambda route: held.append(route))
        for name in ("bad", "Next fruit"):
            touch(page, name)
        expect(page.locator("#fruit h2")).to_contain_text("Fruit 48")
        held[0].abort()
        expect(page.locator("#late")).to_contain_text("Fruit 49 was not corrected")
        page.goto(f"{service.url}/#fruit/99999")
        expect(page.locator("#fruit")).to_have_text(re.compile("^. There is no fruit 99999"))


def test_a_slow_report_does_not_replace_a_later_one(browser, service):
    with console(browser, service, "#reports") as page:
        title = page.frame_locator("iframe").locator("h1")
        with held_back(page, re.compile("/lots/59/report")) as asked:
            page.locator("a[href='#report/59']").tap()
            asked()
            page.go_back()
            page.locator("a[href='#report/58']").tap()
            expect(title).to_have_text("Lot 58")
        with page.expect_download() as download:
            touch(page, "CSV")
        assert download.value.suggested_filename == "lot-58.csv"
        expect(title).to_have_text("Lot 58")


@pytest.mark.parametrize(
    ("fruit", "slow", "touches"),
    [(31, "correction", ("medium", "Write a note")), (32, "note", ("Write a note", "medium"))],
)
def test_a_note_tells_of_a_correction_that_crosses_it(browser, service, fruit, slow, touches):
    with console(browser, service, f"#fruit/{fruit}/unsure") as page:
        with held_back(page, f"**/{fruit}/{slow}") as asked:
            touch(page, touches[0])
            asked()
            touch(page, touches[1])
        expect(page.locator("#fruit")).to_contain_text("Saved as medium")
        expect(page.locator("#note")).to_contain_text("corrected to medium")


def test_every_screen_comes_back_after_an_outage(browser, service):
    with console(browser, service) as page:
        expect(page.locator("#lot")).to_be_visible()
        for screen, loaded in SCREENS.items():
            page.route("**/api/**", lambda route: route.abort())
            page.evaluate("screen => location.assign(screen)", f"#{screen}")
            expect(page.locator("main")).to_contain_text("does not answer")
            page.unroute("**/api/**")
            expect(page.locator("main")).not_to_contain_text("does not answer")
            expect(page.locator("main")).to_contain_text(loaded)
        page.goto(f"{service.url}/#report/1")
        expect(page.get_by_text("Print")).to_be_enabled()
        page.route("**/api/**", lambda route: route.abort())
        touch(page, "CSV")
        expect(page.locator("#report output")).to_contain_text("does not answer")


def test_a_picture_on_offer_outlasts_its_pruning(browser, service):
    with console(browser, service, "#fruit/20/unsure") as page:
        expect(page.locator("#fruit img")).to_have_count(2)
        service.http.get("/api/lots/1/fruit?before=20")
        with closing(Records(service.commands.folder / "state")) as records:
            records.change("DELETE FROM pictures WHERE fruit BETWEEN 16 AND 20")
        touch(page, "bad")
        expect(page.locator("#fruit")).to_contain_text("stays on record")
    assert 20 in [one["id"] for one in service.http.get("/api/lots/1/fruit?kind=corrected").json()]
    lesson = {"name": "granny smith", "fruit": [16, 17, 18, 19]}
    taught = service.http.post("/api/varieties", data=lesson).json()
    assert taught["name"] == "Granny-Smith"


def test_a_lot_s_details_are_corrected(browser, service):
    with console(browser, service) as page:
        page.locator("#lot").tap()
        page.get_by_label("Name").fill("Truck 9")
        touch(page, "Save")
        expect(page.locator("#lot")).to_have_text(f"Lot {LOTS} · Truck 9 · Grower {LOTS}")
        look(page, "edit-lot")


def test_a_spanish_browser_gets_spanish(browser, service):
    with console(browser, service, "#review/1/unsure", locale="es-ES") as page:
        expect(page.locator(".tiles button").first).to_contain_text("variedad dudosa")
        for name in ("Enseñar", "Calibre", "Nuevo lote", "eu-lemons", "Abrir lote"):
            touch(page, name)
        expect(page.locator("output")).to_contain_text("La receta eu-lemons clasifica por tamaño")
        look(page, "spanish")
        touch(page, "Más")
        touch(page, "English")
        expect(page.locator("nav")).to_contain_text("New lot")


@pytest.mark.parametrize("path", sorted((STATIC / "words").glob("*.json")), ids=lambda p: p.stem)
def test_a_translation_has_every_word_with_its_blanks(path):
    words = json.loads(path.read_bytes())
    scripts = "".join(script.read_text() for script in STATIC.glob("*.js"))
    assert set(re.findall(r'\bt\("([^"]*)"', scripts)) <= words["page"].keys()
    assert set(DOUBT_WORDS.values()) <= words["grader"].keys()
    for english, translated in (words["page"] | words["grader"]).items():
        assert set(re.findall(r"{\w+}", english)) == set(re.findall(r"{\w+}", translated))
