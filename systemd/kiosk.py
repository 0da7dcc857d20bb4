#!/usr/bin/python3
"""The kiosk's one X client: the console in WebKit, filling the screen.

It ends with an error if it cannot show a page, and its unit then brings the desktop back.
"""

import os
import subprocess
import sys
from pathlib import Path

import gi

# With NVIDIA's driver, WebKit's usual renderer leaves the window blank.
os.environ["WEBKIT_DISABLE_DMABUF_RENDERER"] = "1"
gi.require_versions({"Gtk": "3.0", "WebKit2": "4.1"})
from gi.repository import GLib, Gtk, WebKit2  # noqa: E402

URL = os.environ.get("CONSOLE_URL", "http://127.0.0.1:8642/")
FIRST_PAGE_S, RETRY_S = 45, 2
WAITING = """<body style="background: #111; color: #eee; font: 2em sans-serif; margin: 20vh 10vw">
Waiting for the grader. After an upgrade or a change of power mode, it first builds its engines,
which can take an hour.</body>"""


class Kiosk:
    def __init__(self) -> None:
        self.fault: str | None = None
        self._view = view = WebKit2.WebView()
        # The GPU is the grader's.
        view.get_settings().set_hardware_acceleration_policy(
            WebKit2.HardwareAccelerationPolicy.NEVER
        )
        # So that a sign-in outlasts a restart.
        view.get_context().get_cookie_manager().set_persistent_storage(
            str(Path.home() / "cookies.sqlite"), WebKit2.CookiePersistentStorage.SQLITE
        )
        self._deadline = GLib.timeout_add_seconds(FIRST_PAGE_S, self._fail, "no page was shown")
        view.connect("load-changed", self._on_load)
        view.connect("load-failed", self._wait)
        view.connect("web-process-terminated", lambda *_: self._fail("the browser crashed"))
        view.connect("context-menu", lambda *_: True)
        window = Gtk.Window(title="edge-grade", decorated=False)
        # Without a window manager, nothing else would give the window its size.
        screen = window.get_display().get_monitor(0).get_geometry()
        window.set_default_size(screen.width, screen.height)
        window.add(view)
        window.show_all()
        view.load_uri(URL)

    def _on_load(self, _view: object, event: object) -> None:
        if event == WebKit2.LoadEvent.COMMITTED and self._deadline:
            GLib.source_remove(self._deadline)
            self._deadline = 0

    def _wait(self, _view: object, _event: object, address: str, error: GLib.Error) -> bool:
        """The console's page outlasts an outage by itself, but has to be loaded first."""
        cancelled = error.matches(WebKit2.NetworkError.quark(), WebKit2.NetworkError.CANCELLED)
        # A download, too, ends as a load that failed.
        if not cancelled and error.domain != "WebKitPolicyError":
            self._view.load_alternate_html(WAITING, address, None)
            GLib.timeout_add_seconds(RETRY_S, self._view.load_uri, URL)
        return True

    def _fail(self, fault: str) -> None:
        self.fault = fault
        Gtk.main_quit()


if __name__ == "__main__":
    subprocess.run(["xset", "s", "off", "-dpms"], check=False)
    kiosk = Kiosk()
    Gtk.main()
    sys.exit(f"Error: {kiosk.fault}.")
