"""benchmarks/jetson.py says truly what it could and could not do."""

import json
import os
import socket

import pytest

from edge.system.jetson import is_jetson
from tests.conftest import REPOSITORY

pytestmark = pytest.mark.skipif(is_jetson(), reason="on a Jetson, run make jetson-test itself")


def benchmark(commands, *arguments):
    said = commands.run("python", REPOSITORY / "benchmarks" / "jetson.py", *arguments, fails=True)
    text = (commands.folder / "runs" / "jetson.json").read_text()
    assert "hunter2" not in text + said.stdout + said.stderr
    return json.loads(text)


def test_away_from_a_jetson_nothing_that_needs_one_passes(commands):
    steps = ("environment", "count-cpu", "build-fp16", "count-fp16", "camera")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        camera = f"rtsp://admin:hunter2@127.0.0.1:{refusing.getsockname()[1]}/belt"
        result = benchmark(commands, "--fruit", 6, "--source", camera, "--only", *steps)
    found = result["steps"]
    assert result["passed"] is False
    assert [found[step]["outcome"] for step in (*steps, "unit")] == [
        *("failed", "passed", "failed", "skipped", "failed", "not run")
    ]
    assert found["count-cpu"]["counted"] == 6
    assert found["count-cpu"]["peak_process_mb"] > 50
    assert found["build-fp16"]["reason"] == "No engines were built."
    assert "Cannot open rtsp://127.0.0.1" in found["camera"]["reason"]
    assert [path.name for path in commands.folder.iterdir()] == ["runs"]


def test_a_running_line_is_left_alone(commands):
    (commands.folder / "systemctl").write_text("#!/bin/sh\necho activating\n")
    (commands.folder / "systemctl").chmod(0o755)
    commands.environment["PATH"] = f"{commands.folder}:{os.defpath}"
    result = benchmark(commands)
    assert "sudo systemctl stop edge-grade" in result["stopped"]
    assert {step["outcome"] for step in result["steps"].values()} == {"not run"}
