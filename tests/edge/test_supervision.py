"""What edge-grade run tells systemd, heard on a real datagram socket."""

import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager

import numpy as np
import pytest

from edge.media.pictures import write_picture
from edge.runtime.bundle import STARTER
from edge.service import startup
from edge.settings.config import Config
from edge.system.supervision import Supervisor

WATCHDOG_S = 1
PATIENCE_S = 120


class Systemd:
    """The listening end of NOTIFY_SOCKET."""

    def __init__(self, listener, address):
        self.listener, self.heard = listener, []
        self.environment = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": f"{WATCHDOG_S}000000"}

    def hear(self, timeout_s=PATIENCE_S):
        self.listener.settimeout(timeout_s)
        lines = self.listener.recv(4096).decode().split("\n")
        self.heard.append(dict(line.split("=", 1) for line in lines))
        return self.heard[-1]

    def until(self, field):
        deadline_s = time.monotonic() + PATIENCE_S
        while field not in (message := self.hear()):
            assert time.monotonic() < deadline_s, f"no {field} in {self.heard}"
        return message

    def until_silent(self, for_s=0.01):
        deadline_s = time.monotonic() + PATIENCE_S
        try:
            while time.monotonic() < deadline_s:
                self.hear(for_s)
        except TimeoutError:
            return self.heard
        pytest.fail("the messages never stopped")

    def count(self, field):
        return sum(field in message for message in self.heard)


@pytest.fixture
def systemd(commands):
    address = str(commands.folder / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(address)
        systemd = Systemd(listener, address)
        commands.environment |= systemd.environment
        yield systemd


@contextmanager
def running(commands, *arguments):
    with commands.start("edge-grade", "run", "--headless", *arguments) as process:
        try:
            yield process
        finally:
            process.kill()


def stop(process):
    process.terminate()
    out, log = process.communicate(timeout=PATIENCE_S)
    assert (process.returncode, "Traceback" in log) == (0, False), log
    return out, log


def frames_of_one_file(folder, count):
    (folder / "frames").mkdir()
    for number in range(count):
        (folder / "frames" / f"{number}.png").symlink_to(folder / "frame.png")
    return folder / "frame.png"


def test_the_service_is_ready_then_pings_then_stops_cleanly(commands, systemd):
    (commands.folder / "long.yaml").write_text("simulator: {fruit: 5000}")
    with running(commands, "--config", "long.yaml") as process:
        assert "on the CPU" in systemd.until("READY")["STATUS"]
        assert systemd.heard[0] == {"STATUS": "Opening and checking the bundle"}
        assert systemd.count("WATCHDOG") == 1
        while ": 0 fruit" in systemd.until("WATCHDOG")["STATUS"]:
            pass
        out, _ = stop(process)
    assert "STOPPING" in systemd.until_silent()[-1]
    assert systemd.count("READY") == 1
    assert len(out.splitlines()) == commands.json_lines("lots")[0]["fruit"] > 0


def test_pings_stop_when_the_loop_hangs_in_a_live_process(commands, systemd):
    frame = frames_of_one_file(commands.folder, 10_000)
    write_picture(frame, np.zeros((360, 640, 3), np.uint8))
    commands.environment["PYTHONFAULTHANDLER"] = "1"
    with running(commands, "--source", "frames") as process:
        for _ in range(3):
            systemd.until("WATCHDOG")
        # Opening a pipe that nobody writes to blocks for ever, as a dead disk does.
        os.mkfifo(commands.folder / "pipe")
        (commands.folder / "pipe").replace(frame)
        systemd.until_silent(for_s=5 * WATCHDOG_S)
        assert (process.poll(), systemd.count("STOPPING")) == (None, 0)
        process.send_signal(signal.SIGABRT)
        _, log = process.communicate(timeout=PATIENCE_S)
    assert "in read_bgr" in log


def test_it_is_not_ready_until_a_frame_is_graded(commands, systemd):
    os.mkfifo(frames_of_one_file(commands.folder, 1))
    with running(commands, "--source", "frames") as process:
        while "first frame" not in systemd.hear()["STATUS"]:
            pass
        systemd.until_silent(for_s=3 * WATCHDOG_S)
        stop(process)
    assert "STOPPING" in systemd.until_silent()[-1]
    assert systemd.count("READY") == systemd.count("WATCHDOG") == 0


def test_sigterm_does_not_wait_for_start_up(commands, systemd):
    slow = "import time; from edge.commands import cli; from edge.service import startup; "
    slow += "startup.open_grader = lambda _: time.sleep(3600); cli.main()"
    with commands.start("python", "-c", slow, "run") as process:
        try:
            systemd.hear()
            _, log = stop(process)
        finally:
            process.kill()
    assert "Stopped during start-up" in log
    assert "STOPPING" in systemd.hear()
    assert not (commands.folder / "state" / "records.sqlite").exists()


def test_a_damaged_bundle_is_never_ready_and_the_status_says_why(commands, systemd):
    shutil.copytree(STARTER, commands.folder / "bundle")
    (detector,) = (commands.folder / "bundle").glob("detector-*.onnx")
    detector.write_bytes(b"cut short")
    commands.run("edge-grade", "run", "--bundle", "bundle", fails=True)
    status = systemd.until_silent()[-1]["STATUS"]
    assert status.startswith("Failed: ")
    assert detector.name in status
    assert systemd.count("READY") == 0


@pytest.mark.parametrize(("ready", "exit_status"), [(False, 1), (True, 0)])
def test_a_start_that_hangs_ends_the_process(commands, systemd, ready, exit_status):
    hang = "import time; from edge.system.supervision import Supervisor; s = Supervisor(); "
    hang += f"s.expect_progress_within(2); {ready} and s.progress(str); time.sleep(4)"
    ended = subprocess.run([sys.executable, "-c", hang], env=commands.environment)
    assert ended.returncode == exit_status


def test_pings_are_spaced_by_a_quarter_of_the_watchdog_s_time(systemd):
    supervisor = Supervisor(systemd.environment, clock=iter(np.arange(64) / 32).__next__)
    for _ in range(64):
        supervisor.progress(str)
    systemd.until_silent()
    assert systemd.count("WATCHDOG") == 8


@pytest.mark.parametrize(
    "change", [{"WATCHDOG_USEC": ""}, {"WATCHDOG_USEC": "0"}, {"WATCHDOG_PID": "0"}]
)
def test_without_a_watchdog_of_its_own_it_is_ready_and_sends_no_ping(systemd, change):
    Supervisor(systemd.environment | change).progress(lambda: "Grading")
    assert systemd.hear() == {"READY": "1", "STATUS": "Grading"}


def test_a_status_stays_one_field_on_an_abstract_socket():
    name = f"edge-grade-test-{uuid.uuid4()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0{name}")
        systemd = Systemd(listener, f"@{name}")
        Supervisor(systemd.environment).status("belt\nREADY=1")
        assert systemd.hear() == {"STATUS": "belt READY=1"}


def test_a_lost_socket_is_logged_once_and_readiness_is_sent_again(tmp_path, caplog):
    address = str(tmp_path / "notify")
    supervisor = Supervisor({"NOTIFY_SOCKET": address}, clock=iter([0, 10, 20]).__next__)
    supervisor.progress(str)
    supervisor.progress(str)
    assert caplog.text.count("Cannot reach systemd") == 1
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(address)
        supervisor.progress(str)
        assert "READY" in Systemd(listener, address).hear()


@pytest.mark.parametrize("on_jetson", [True, False])
def test_the_cpu_on_a_jetson_is_warned_of(tmp_path, monkeypatch, caplog, on_jetson):
    monkeypatch.setattr(startup, "is_jetson", lambda: on_jetson)
    write_picture(frames_of_one_file(tmp_path, 1), np.zeros((64, 64, 3), np.uint8))
    config = Config(source=str(tmp_path / "frames"), state=tmp_path)
    with caplog.at_level(logging.WARNING):
        startup.serve(config, print, threading.Event(), startup.RunOptions())
    assert ("edge-export --target jetson" in caplog.text) == on_jetson
