"""The console in real Chromium, by touch. With SCREENSHOTS=DIR, each state is photographed."""

import os
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.conftest import until

expect.set_options(timeout=60_000)

SCREENS = {"small": {"width": 1024, "height": 600}, "large": {"width": 1920, "height": 1080}}


@contextmanager
def console(browser, service, screen="", **options):
    until(service.health)
    with browser.new_context(viewport=SCREENS["small"], has_touch=True, **options) as context:
        page, asked, faults = context.new_page(), [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda fault: faults.append(fault))
        page.goto(f"{service.url}/{screen}")
        yield page
    assert faults == []
    assert all(url.startswith((service.url, "blob:", "data:")) for url in asked)


def touch(page, name):
    page.locator("a:visible, button:visible").get_by_text(name, exact=True).first.tap()


def type_by_touch(page, field, keys):
    field.tap()
    for key in keys:
        touch(page.locator("#keyboard"), key)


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
