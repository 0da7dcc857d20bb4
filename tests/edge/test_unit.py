"""systemd/edge-grade.service and its back-off."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.conftest import REPOSITORY

UNIT = (REPOSITORY / "systemd" / "edge-grade.service").read_text()
BACKOFF = REPOSITORY / "systemd" / "backoff.sh"


def command_lines(key):
    lines = UNIT.replace("/etc/edge-grade", str(REPOSITORY)).splitlines()
    return [line.split("/bin/", 1)[1].split() for line in lines if line.startswith(f"{key}=")]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
@pytest.mark.parametrize("name", ["edge-grade.service", "edge-grade-kiosk.service"])
def test_systemd_finds_nothing_to_say_against_the_units(commands, name):
    unit = (REPOSITORY / "systemd" / name).read_text().replace("/usr/bin/xinit", "/usr/bin/env")
    unit = unit.replace("/opt/edge-grade/bin/edge-grade-backoff", str(BACKOFF))
    installed = commands.folder / name
    installed.write_text(unit.replace("/opt/edge-grade/bin", str(commands.bin_folder)))
    verified = subprocess.run(
        ["systemd-analyze", "verify", installed], capture_output=True, text=True
    )
    assert (verified.returncode, name in verified.stderr) == (0, False)


def test_the_unit_s_commands_will_not_run_the_simulator_unasked(commands):
    commands.run(*command_lines("ExecStartPre")[-1])
    assert "No source" in commands.run(*command_lines("ExecStart")[0], fails=True).stderr


class Restarts:
    """Calls the back-off as the unit does, with a sleep that only reports its seconds."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "sleep").write_text('#!/bin/sh\necho "$1"\n')
        (folder / "sleep").chmod(0o755)
        self.environment = {"RUNTIME_DIRECTORY": folder, "PATH": f"{folder}:{os.defpath}"}

    def after(self, result):
        ended = self.environment | {"SERVICE_RESULT": result}
        subprocess.run([BACKOFF, "note"], env=ended, check=True)
        return int(subprocess.check_output([BACKOFF, "wait"], env=self.environment) or 0)


def test_each_failure_doubles_the_wait_and_a_clean_stop_ends_it(tmp_path):
    restarts = Restarts(tmp_path)
    assert [restarts.after("exit-code") for _ in range(8)] == [0, 2, 4, 8, 16, 32, 60, 60]
    assert [restarts.after(result) for result in ("success", "watchdog", "signal")] == [0, 0, 2]


def test_a_failure_after_a_healthy_run_restarts_at_once(tmp_path):
    uptime_s = int(float(Path("/proc/uptime").read_text().split()[0]))
    restarts = Restarts(tmp_path)
    assert [restarts.after("exit-code") for _ in range(3)] == [0, 2, 4]
    (tmp_path / "started-s").write_text(f"{uptime_s - 300}\n")
    assert restarts.after("exit-code") == 0


def test_a_stop_cuts_the_wait_short_and_is_no_failure(tmp_path):
    (tmp_path / "next-wait-s").write_text("60\n")
    with subprocess.Popen(
        [BACKOFF, "wait"],
        env={"RUNTIME_DIRECTORY": tmp_path, "PATH": os.defpath},
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as waiting:
        assert b"in 60 s" in waiting.stderr.readline()
        os.killpg(waiting.pid, signal.SIGTERM)
        assert waiting.wait(30) == 0
