"""Runs the commands as a user does, and measures the whole process."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from signal import SIGKILL, SIGTERM
from typing import Any

import httpx

LONGEST_S = 3 * 3600
STOP_S = 60
# For figures that are the starter's, where a command would take the standard bundle.
STARTER = ("--bundle", "starter")


@dataclass(frozen=True)
class Measured:
    status: int  # negative for a signal
    out: str
    log: str
    seconds: float
    peak_mb: float

    @property
    def lines(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.out.splitlines()]


def installed(program: str) -> str:
    return str(Path(sys.executable).with_name(program))


def measure(*command: object, stop_after_s: float = LONGEST_S) -> Measured:
    """Runs a command to its end, or until it is sent SIGTERM. One that ignores that is killed."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        started_s = time.monotonic()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=log)
        # Popen's own methods would reap the process, and its peak memory would be lost.
        timers = [
            threading.Timer(delay_s, os.kill, (process.pid, number))
            for delay_s, number in ((stop_after_s, SIGTERM), (stop_after_s + STOP_S, SIGKILL))
        ]
        try:
            for timer in timers:
                timer.start()
            _, status, usage = os.wait4(process.pid, 0)
        except KeyboardInterrupt:
            process.terminate()
            process.wait()
            raise
        finally:
            for timer in timers:
                timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.monotonic() - started_s
        out.seek(0)
        log.seek(0)
        return Measured(process.returncode, out.read(), log.read(), seconds, usage.ru_maxrss / 1024)


def measure_or_exit(*command: object) -> Measured:
    measured = measure(*command)
    if measured.status:
        sys.exit(measured.log)
    return measured


def edge_grade(*arguments: object) -> Measured:
    return measure_or_exit(installed("edge-grade"), *arguments)


def film(video: Path, *options: object) -> dict[str, Any]:
    """Simulates a belt, and returns its ground truth."""
    edge_grade("simulate", "--out", video, *options)
    return json.loads(video.with_suffix(".truth.json").read_text())


def grade(video: Path, *options: object) -> Measured:
    return edge_grade(
        "run", "--source", video, "--state", video.parent, "--headless", "--json", *options
    )


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def serving(folder: Path, **settings: object) -> Iterator[httpx.Client]:
    """A running service, from the moment that it is ready."""
    port, config = free_port(), folder / "serving.yaml"
    config.write_text(json.dumps({"state": str(folder), "console": {"port": port}} | settings))
    command = (installed("edge-grade"), "run", "--headless", "--config", config)
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=600) as client,
    ):
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    if client.get("/health").is_success:
                        break
                time.sleep(0.02)
            yield client
        finally:
            process.terminate()


def metrics(client: httpx.Client) -> dict[str, float]:
    lines = (line for line in client.get("/metrics").text.splitlines() if line[0] != "#")
    pairs = (line.removeprefix("edge_grade_").rsplit(" ", 1) for line in lines)
    return {name: float(value) for name, value in pairs}


def film_usual_belt(
    video: Path, fruit: int = 600, seed: int = 7, photos: Path | None = None, **camera: int
) -> dict[str, Any]:
    """Ten fruit a second, at 1280x720 and 30 frames a second: drawn, or cut out of `photos`."""
    belt = {"stops": False, "spacing_diameters": 1.8, "seed": seed, "fruit": fruit}
    video.with_suffix(".yaml").write_text(json.dumps({"simulator": belt, "camera": camera}))
    return film(
        video, "--config", video.with_suffix(".yaml"), *(("--photos", photos) if photos else ())
    )
