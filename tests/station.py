"""A running service, as its users reach it, and a network camera whose faults a test can set."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import yaml

from edge.media.pictures import as_jpeg
from edge.settings.cameras import CameraConfig
from edge.settings.config import SimulatorConfig
from edge.simulator.belt import SimulatedBelt
from tests.conftest import REPOSITORY, free_port, until

SMALL = {"width": 640, "height": 360, "fps": 15}


class Service:
    def __init__(self, commands, process, port):
        self.commands, self.process, self.url = commands, process, f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self.fruit, self.log = [], []
        self._readers = [
            threading.Thread(target=lambda: self.fruit.extend(map(json.loads, process.stdout))),
            threading.Thread(target=lambda: self.log.extend(process.stderr)),
        ]
        for reader in self._readers:
            reader.start()

    def health(self):
        assert self.process.poll() is None, "".join(self.log)
        with suppress(httpx.TransportError):
            return self.http.get("/health").json()
        return {}

    def until_ready(self):
        until(lambda: self.health().get("ready"))

    def until_alarm(self, words):
        """Returns the health that first showed it."""
        return until(lambda: words in str(health := self.health()) and health)

    def until_more_fruit(self, count=3):
        wanted = len(self.fruit) + count
        until(lambda: self.health() and len(self.fruit) >= wanted)

    def metrics(self):
        lines = self.http.get("/metrics").text.splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name.removeprefix("edge_grade_"): float(value) for name, value in pairs}

    def wait(self, timeout_s=120):
        status = self.process.wait(timeout_s)
        for reader in self._readers:
            reader.join()
        assert "Traceback" not in "".join(self.log), "".join(self.log)
        return status

    def stop(self):
        self.process.terminate()
        assert self.wait() == 0, "".join(self.log)


@contextmanager
def serving(commands, *arguments, **settings):
    """By default on a small, endless simulated belt."""
    settings = {"camera": SMALL, "simulator": {"fruit": 20_000, "stops": False}} | settings
    settings["console"] = {"port": free_port()} | settings.get("console", {})
    (commands.folder / "line.yaml").write_text(yaml.safe_dump(settings))
    run = ("edge-grade", "run", "--config", "line.yaml", "--headless", "--json", *arguments)
    with commands.start(*run) as process:
        service = Service(commands, process, settings["console"]["port"])
        try:
            yield service
        finally:
            process.kill()
            service.http.close()
            service.wait()


def with_stand_in_pins(commands):
    """Returns a function that gives each change so far: its time, pin and level."""
    log = commands.folder / "pins.log"
    log.touch()
    stand_in = REPOSITORY / "tests" / "stand_in_pins"
    commands.environment |= {"PYTHONPATH": str(stand_in), "PINS_LOG": str(log)}
    return lambda: [tuple(map(float, line.split())) for line in log.read_text().splitlines()]


class _Stream(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        sent = self.server.jpeg
        with suppress(OSError):
            while self.server.plugged_in:
                time.sleep(0.005)
                if self.server.jpeg is not sent:
                    sent = self.server.jpeg
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(sent)}"
                    self.wfile.write(head.encode() + b"\r\n\r\n" + sent + b"\r\n")

    def log_message(self, *_):
        pass


@contextmanager
def network_camera(**belt):
    """Set `spoil` to a function of the picture that gives another, or None for none."""
    settings = SimulatorConfig(**{"fruit": 20_000, "stops": False} | belt)
    frames, closed = SimulatedBelt(settings, CameraConfig(**SMALL)).frames(), threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), _Stream) as camera:
        camera.url = f"http://127.0.0.1:{camera.server_port}/belt"
        camera.spoil, camera.jpeg, camera.plugged_in = None, None, True

        def film():
            while not closed.wait(1 / SMALL["fps"]):
                picture = next(frames).image_bgr
                if (picture := camera.spoil(picture) if camera.spoil else picture) is not None:
                    camera.jpeg = as_jpeg(picture)

        threads = [threading.Thread(target=job) for job in (film, camera.serve_forever)]
        for thread in threads:
            thread.start()
        try:
            yield camera
        finally:
            closed.set()
            camera.plugged_in = False
            camera.shutdown()
            for thread in threads:
                thread.join()
