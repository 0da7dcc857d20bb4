import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from edge.errors import GpuError
from edge.runtime.tensorrt_runner import first_gpu

REPOSITORY = Path(__file__).parents[1]
PHOTOS = REPOSITORY.parent / "shared" / "data"
# With the developer's own key, a test would send pictures to the real service.
KEY_VARIABLES = ("DASHSCOPE_API_KEY", "CREDENTIALS_DIRECTORY", "EDGE_CONSOLE_TOKEN")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def until(holds, within_s=60):
    """Returns what `holds` gave. The time is patience, and no claim about speed."""
    deadline_s = time.monotonic() + within_s
    while not (result := holds()):
        assert time.monotonic() < deadline_s, "it never came about"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Commands:
    """Runs the installed commands as a user would, away from the checkout and without a screen."""

    def __init__(self, folder, bin_folder=Path(sys.executable).parent):
        self.folder, self.bin_folder = folder, bin_folder
        hidden = ("DISPLAY", "WAYLAND_DISPLAY", "PYTHONPATH", *KEY_VARIABLES)
        self.environment = {k: v for k, v in os.environ.items() if k not in hidden}
        self.environment["STATE_DIRECTORY"] = str(folder / "state")

    def start(self, command, *arguments):
        return subprocess.Popen(
            [self.bin_folder / command, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, command, *arguments, fails=False):
        with self.start(command, *arguments) as process:
            out, log = process.communicate(timeout=600)
        assert "Traceback" not in log, log
        assert (process.returncode != 0) == fails, log
        return subprocess.CompletedProcess(command, process.returncode, out, log)

    def json_lines(self, *arguments, fails=False):
        out = self.run("edge-grade", *arguments, "--json", fails=fails).stdout
        return [json.loads(line) for line in out.splitlines()]


@pytest.fixture
def commands(tmp_path):
    return Commands(tmp_path)


@pytest.fixture
def screen(commands):
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24"],
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        commands.environment["DISPLAY"] = f":{server.stdout.readline().strip()}"
        yield server
        server.terminate()


@pytest.fixture(scope="session")
def photos():
    if not PHOTOS.is_dir():
        pytest.skip(f"the fruit photos are not at {PHOTOS}")
    return PHOTOS


@pytest.fixture(scope="session")
def belt_video(tmp_path_factory):
    """24 drawn fruit, through a stop and a reversal."""
    folder = tmp_path_factory.mktemp("belt")
    Commands(folder).run("edge-grade", "simulate", "--out", "belt.mp4", "--fruit", 24, "--seed", 3)
    return folder / "belt.mp4"


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    """No test reads or writes the developer's own records and gallery."""
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "state"))
    for name in KEY_VARIABLES:
        monkeypatch.delenv(name, raising=False)


def why_no_gpu():
    try:
        first_gpu()
    except GpuError as error:
        return str(error).split(". ")[0]
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (reason := why_no_gpu()):
        pytest.skip(reason)
