"""systemd/kiosk.py with the real WebKit, on a virtual screen."""

import os
import subprocess
import time

import numpy as np
import pytest
from PIL import ImageGrab

from tests.conftest import REPOSITORY, free_port, needs, until
from tests.station import serving

HAS_WEBKIT = ["/usr/bin/python3", "-c", "import gi; gi.require_version('WebKit2', '4.1')"]


@needs("Xvfb")
@needs("xset")
def test_the_kiosk_waits_for_the_grader_and_then_shows_the_moving_belt(commands, screen):
    if subprocess.run(HAS_WEBKIT, capture_output=True).returncode:
        pytest.skip("gir1.2-webkit2-4.1 is not installed")
    port, display = free_port(), commands.environment["DISPLAY"]
    own = {"CONSOLE_URL": f"http://127.0.0.1:{port}/", "HOME": str(commands.folder)}

    def shown():
        time.sleep(0.3)
        return np.asarray(ImageGrab.grab(xdisplay=display), int)

    def is_waiting():
        picture = shown()
        return (picture == 0x11).mean() > 0.9 and picture.max() > 200

    program = [REPOSITORY / "systemd" / "kiosk.py"]
    with subprocess.Popen(program, env=commands.environment | own) as kiosk:
        try:
            until(is_waiting)
            with serving(commands, console={"port": port}):
                until(lambda: (np.ptp(shown(), axis=2) > 80).mean() > 0.02)
                for _ in range(3):
                    until(lambda: (np.abs(shown() - shown()) > 50).mean() > 0.005)
                if folder := os.environ.get("SCREENSHOTS"):
                    ImageGrab.grab(xdisplay=display).save(f"{folder}/kiosk.jpg")
            assert kiosk.poll() is None
        finally:
            kiosk.kill()
