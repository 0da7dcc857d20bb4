"""A real language model's note, through the running service to the browser."""

import os

import pytest
from playwright.sync_api import expect

from tests.browser import console, touch
from tests.conftest import needs
from tests.station import serving

pytestmark = needs("chromium")


@pytest.mark.skipif("SMALL_GGUF" not in os.environ, reason="SMALL_GGUF names no model")
def test_the_screen_shows_what_came_of_the_model_s_try(browser, commands):
    writer = {"model": os.environ["SMALL_GGUF"], "deadline_s": 600}
    sparse = {"fruit": 2000, "lanes": 1, "stops": False, "spacing_diameters": 100}
    with serving(commands, simulator=sparse, writer=writer) as service:
        service.until_more_fruit(1)
        with console(browser, service, "#fruit/1") as page:
            with page.expect_response("**/note", timeout=600_000) as answered:
                touch(page, "Write a note")
            note = answered.value.json()
            assert note["why_template"] is None or "rejected" in note["why_template"]
            expect(page.locator("#note")).to_contain_text(note["text"])
            assert f"graded {service.fruit[0]['grade']}" in note["text"]
