"""Runs edge-grade as a user does, and measures the whole process."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Measured:
    lines: list[dict[str, Any]]
    log: str
    seconds: float
    peak_mb: float


def edge_grade(*arguments: object) -> Measured:
    command = [str(Path(sys.executable).with_name("edge-grade")), *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        started_s = time.monotonic()
        process = subprocess.Popen(command, stdout=out, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started_s
        out.seek(0)
        log.seek(0)
        if status:
            sys.exit(log.read())
        lines = [json.loads(line) for line in out] if "--json" in command else []
        return Measured(lines, log.read(), seconds, usage.ru_maxrss / 1024)


def film(video: Path, *options: object) -> dict[str, Any]:
    """Simulates a belt, and returns its ground truth."""
    edge_grade("simulate", "--out", video, *options)
    return json.loads(video.with_suffix(".truth.json").read_text())


def grade(video: Path, *options: object) -> Measured:
    return edge_grade(
        "run", "--source", video, "--state", video.parent, "--headless", "--json", *options
    )
