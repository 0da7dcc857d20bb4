"""systemd/install.sh, into a temporary root that is laid out as a Jetson.

The root's apt-get, pip, systemctl, runuser and edge-export only note how they were called. Users
and permissions are made, inside the root, by the real systemd-sysusers and systemd-tmpfiles.
"""

import os
import re
import shutil
import subprocess
import sys

import pytest

from edge.settings.config import load_config
from edge.standard.assembly import PARTS
from tests.conftest import REPOSITORY

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("systemd-sysusers"), reason="needs root and systemd"
)

AWKWARD_SOURCE = """rtspsrc location="rtsp://me:hunter2$(touch x)'#é@cam/a" ! b: \\1 & `c`"""
NOTE_CALL = """#!/bin/bash
echo "${0##*/} $* ${CMAKE_ARGS-}" >>"$CALLS"
[[ "${0##*/} $*" != ${FAILING:-nothing} ]] || exit 1
"""
PROGRAMS = {
    "usr/bin/apt-get": "",
    "usr/bin/dpkg-query": '[[ $* != *"${ABSENT:-nothing}"* ]] && echo installed',
    "usr/bin/systemctl": "",
    "usr/bin/g++": "",
    "usr/bin/make": "",
    "usr/local/cuda/bin/nvcc": "",
    "usr/sbin/runuser": 'shift 3; exec "$@"',
    "usr/bin/python3": f"""
        [[ $1 != -IB ]] || exec {sys.executable} "$@"
        [[ $2 != venv ]] || {{ mkdir -p "$4"; cp -r "$ROOT/new-venv/bin" "$4"; }}
        [[ $2 != *numpy.__version__* && ${{3-}} != "${{ABSENT:-nothing}}" ]]""",
    "new-venv/bin/python": f"""
        case $* in
        *'[llm]'*) touch "$0.llama" ;;
        *llama_supports_gpu_offload*) test -e "$0.llama" ;;
        *first_config.py*) exec {sys.executable} "$@" ;;
        esac""",
    "new-venv/bin/edge-grade": "",
    "new-venv/bin/edge-export": '[[ $3 != --out ]] || { mkdir -p "$4"; touch "$4/manifest.json"; }',
}


class Board:
    def __init__(self, folder):
        self.root, self._calls = folder / "a root", folder / "calls"
        for name, body in PROGRAMS.items():
            self.write(name, NOTE_CALL + body).chmod(0o755)
        self.write("etc/passwd", "root:x:0:0::/root:/bin/sh\n")
        self.write("etc/group", "root:x:0:\nvideo:x:44:\nrender:x:104:\n")
        self.write("usr/include/python3.10/Python.h", "")
        self.write("proc/meminfo", "MemAvailable:    6500000 kB\n")
        self.flash("R36 (release), REVISION: 4.3", "tegra234")
        self.config = self.root / "etc/edge-grade/config.yaml"

    def write(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(content)
        return self.root / name

    def flash(self, release, chip):
        self.write("etc/nv_tegra_release", f"# {release}, GCID: 1, BOARD: generic\n")
        self.write("proc/device-tree/compatible", f"nvidia,p3767-0005\0nvidia,{chip}\0")

    def install(self, *arguments, fails=False, keyboard=subprocess.DEVNULL, **environment):
        self._calls.write_text("")
        ended = subprocess.run(
            [REPOSITORY / "systemd" / "install.sh", "--root", self.root, *arguments],
            env=os.environ | {"CALLS": self._calls, "ROOT": self.root} | environment,
            cwd=self.root,
            stdin=keyboard,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert (ended.returncode != 0) == fails, ended.stdout
        self.calls = self._calls.read_text()
        return ended.stdout

    def files(self, under=""):
        paths = (path for path in (self.root / under).rglob("*") if path.is_file())
        return {path: (path.read_bytes(), path.stat().st_mode) for path in paths}


@pytest.fixture
def board(tmp_path):
    return Board(tmp_path)


def test_a_first_install_ends_in_a_running_line(board):
    assert "The line is running" in board.install("--source", "csi:0")
    steps = (
        "-m venv --system-site-packages",
        "[jetson] numpy<2",
        "[llm] numpy<2 -DGGML_CUDA=on -DCMAKE_CUDA_ARCHITECTURES=87",
        "runuser -u edge-grade",
        f"\nedge-export --target jetson --out {board.root}/var/lib/edge-grade/bundle",
        "\nedge-grade check",
        "systemctl enable edge-grade",
        "systemctl restart edge-grade",
    )
    places = [board.calls.index(step) for step in steps]
    assert places == sorted(places)
    assert "/bundle --from standard" in board.calls
    assert "apt-get" not in board.calls
    settings = load_config(board.config)
    assert (settings.source, settings.bundle) == ("csi:0", board.root / "var/lib/edge-grade/bundle")
    unit = (board.root / "etc/systemd/system/edge-grade.service").read_text()
    programs = set(re.findall(r"^Exec\w+=-?/(\S+)", unit, re.MULTILINE))
    assert len(programs) == 3
    assert all(os.access(board.root / program, os.X_OK) for program in programs)


def test_the_service_s_user_gets_its_groups_and_no_more_than_it_needs(board):
    board.install("--source=0")
    users, groups = (
        {
            line.split(":")[0]: line.split(":")
            for line in (board.root / name).read_text().split("\n")
        }
        for name in ("etc/passwd", "etc/group")
    )
    uid, gid = map(int, users["edge-grade"][2:4])
    joined = {name for name, fields in groups.items() if "edge-grade" in fields[-1].split(",")}
    assert joined == {"video", "render", "gpio"}
    for name, rights in {
        "etc/edge-grade/config.yaml": (0, gid, 0o640),
        "etc/edge-grade/dashscope-api-key": (0, 0, 0o600),
        "etc/edge-grade/edge-console-token": (0, 0, 0o600),
        "etc/edge-grade/edge-mqtt-password": (0, 0, 0o600),
        "var/lib/edge-grade": (uid, gid, 0o750),
    }.items():
        stat = (board.root / name).stat()
        assert (stat.st_uid, stat.st_gid, stat.st_mode & 0o777) == rights


def test_a_second_install_keeps_the_owner_s_files_and_compiles_nothing(board):
    board.install("--source", "csi:0")
    board.config.write_text("source: csi:1\n")
    board.write("etc/edge-grade/dashscope-api-key", "sk-owner")
    board.write("var/lib/edge-grade/bundle/manifest.json", "the owner's")
    before = board.files()
    assert "--source has no effect" in board.install("--source", "0")
    assert board.files() == before
    assert board.calls.index("systemctl stop") < board.calls.index("[jetson]")
    assert "--refresh" in board.calls
    assert "--out" not in board.calls
    assert "[llm]" not in board.calls


@pytest.mark.parametrize(("typed", "changed"), [(b"y\n", True), (b"\n", False), (None, False)])
def test_an_upgrade_offers_the_standard_bundle(board, typed, changed):
    board.install("--source", "0", "--bundle", "starter")
    assert "--from starter" in board.calls
    keys, terminal = os.openpty()
    os.write(keys, typed or b"")
    said = board.install(keyboard=terminal if typed else subprocess.DEVNULL)
    assert ("--from standard" in board.calls, "--bundle standard" in said) == (changed, not changed)
    board.write("var/lib/edge-grade/bundle/manifest.json", (PARTS / "manifest.json").read_text())
    assert "standard bundle" not in board.install()


def test_an_upgrade_backs_the_records_up_before_anything_opens_them(board):
    board.install("--source", "0")
    assert "backup" not in board.calls.replace("edge-grade-backoff", "")
    board.write("var/lib/edge-grade/records.sqlite", "fruit")
    board.install()
    assert board.calls.index("\nedge-grade backup") < board.calls.index("\nedge-grade check")


def test_a_line_whose_change_of_bundle_fails_runs_again_and_says_so(board):
    board.install("--source", "0", "--bundle=starter")
    said = board.install("--bundle", "standard", FAILING="edge-export*standard", fails=True)
    assert "runs on its old bundle" in said
    assert "systemctl restart" in board.calls


def test_weights_from_a_folder_are_put_where_the_service_s_user_can_read_them(board):
    folder = board.write("home/me/stick/model.safetensors", "weights").parent
    said = board.install("--source", "0", "--weights", folder)
    assert f"'install' '-m' '644' '{folder}/model.safetensors'" in said
    assert re.search(r"--from standard --weights /\S+/weights", board.calls)


@pytest.mark.parametrize("source", [AWKWARD_SOURCE, "0", "null", "a\nbundle: b"])
def test_a_source_stays_text_and_its_password_is_not_shown(board, source):
    said = board.install("--dry-run", "--source", source) + board.install("--source", source)
    assert load_config(board.config).source == source
    assert "hunter2" not in said + board.calls
    assert not (board.root / "x").exists()


def test_a_dry_run_prints_the_steps_and_changes_nothing(board):
    before = board.files()
    said = board.install("--dry-run", "--source", "csi:0", ABSENT="tensorrt")
    assert "nvidia-jetpack" in said
    assert "'enable' 'edge-grade'" in said
    assert board.files() == before
    assert {call.split()[1] for call in board.calls.splitlines()} == {"-Ic", "-IB", "--show"}
    board.install("--source", "csi:0")
    before = board.files()
    board.install("--uninstall", "--dry-run")
    assert (board.files(), board.calls) == (before, "")


def test_uninstall_keeps_the_data(board):
    board.install("--source", "csi:0")
    board.write("var/lib/edge-grade/records.sqlite", "fruit")
    data = board.files("var") | board.files("etc/edge-grade")
    board.install("--uninstall")
    assert "systemctl disable --now edge-grade" in board.calls
    assert board.files("var") | board.files("etc/edge-grade") == data
    left = {str(path.relative_to(board.root)) for path in board.root.rglob("edge-*")}
    assert {name for name in left if "new-venv" not in name} == {
        *("etc/edge-grade", "var/lib/edge-grade"),
        *("etc/edge-grade/edge-console-token", "etc/edge-grade/edge-mqtt-password"),
    }
    board.install("--uninstall")
    board.install()
    assert "--refresh" in board.calls


def test_a_bare_thor_gets_jetpack_and_its_own_architecture(board):
    board.flash("R38 (release), REVISION: 2.1", "tegra264")
    board.install("--source", "0", ABSENT="cv2")
    assert "apt-get install --yes nvidia-jetpack" in board.calls
    assert "-DCMAKE_CUDA_ARCHITECTURES=110" in board.calls


def test_pip_s_opencv_is_taken_out_and_llama_cpp_can_be_left_out(board):
    board.write("opt/edge-grade/lib/python3.10/site-packages/opencv_python-4.11.dist-info/A", "")
    board.install("--source", "0", "--no-llm")
    assert "pip uninstall --yes opencv-python" in board.calls
    assert "llama" not in board.calls


@pytest.mark.parametrize(
    ("failing", "message", "fatal", "enabled"),
    [
        ("python*jetson]*", "the step above failed", True, False),
        ("edge-export*", "the step above failed", True, False),
        ("python*llm]*", "llama.cpp did not build", False, True),
        ("edge-grade check*", "put the faults above right", False, True),
        ("systemctl restart*", "journalctl -u edge-grade", True, True),
    ],
)
def test_a_failed_step_is_reported_and_a_rerun_finishes(board, failing, message, fatal, enabled):
    assert message in board.install("--source", "0", FAILING=failing, fails=fatal)
    assert ("systemctl enable" in board.calls) == enabled
    assert "The line is running" in board.install("--source", "0")


@pytest.mark.parametrize(
    ("release", "arguments", "message"),
    [
        ("R36 (release), REVISION: 3.0", ["--source", "0"], "Flash JetPack 6.1"),
        ("none", ["--source", "0"], "not a Jetson"),
        ("R36 (release), REVISION: 4.0", [], "Name the camera"),
        ("R36 (release), REVISION: 4.0", ["--source"], "--source needs a value"),
        ("R36 (release), REVISION: 4.0", ["--source", "a", "b"], "Quote a source"),
        ("R36 (release), REVISION: 4.0", ["--bundle", "best"], "standard or starter"),
        ("R36 (release), REVISION: 4.0", ["--source=0", "--weights=."], "no model.safetensors"),
    ],
)
def test_it_refuses_before_it_changes_anything(board, release, arguments, message):
    board.flash(release, "tegra234")
    before = board.files()
    assert message in board.install(*arguments, fails=True)
    assert (board.files(), board.calls) == (before, "")


def test_the_kiosk_comes_and_goes_with_the_line(board):
    board.install("--source", "csi:0", "--kiosk", ABSENT="webkit")
    assert re.search(r"apt-get update \napt-get install .*webkit", board.calls)
    assert "set-default" not in board.calls
    unit = board.root / "etc/systemd/system/edge-grade-kiosk.service"
    assert "/opt/edge-grade/bin/edge-grade-kiosk" in unit.read_text()
    assert (board.root / "opt/edge-grade/bin/edge-grade-kiosk").exists()
    assert "systemctl enable edge-grade-kiosk" in board.calls
    unit.write_text("an earlier release's")
    board.install()
    assert "OnFailure=display-manager.service" in unit.read_text()
    board.install("--uninstall")
    assert ("set-default graphical.target" in board.calls, unit.exists()) == (True, False)


@pytest.mark.parametrize(("typed", "goes_on"), [(b"y\n", True), (b"\n", False), (None, True)])
def test_a_low_power_mode_is_settled_before_anything_is_built(board, typed, goes_on):
    modes = ("POWER_MODEL ID=0 NAME=15W", "POWER_MODEL ID=1 NAME=25W", "PM_CONFIG DEFAULT=0")
    board.write("etc/nvpmodel.conf", "".join(f"< {line} >\n" for line in modes))
    keys, terminal = os.openpty()
    os.write(keys, typed or b"")
    keyboard = terminal if typed else subprocess.DEVNULL
    assert "nvpmodel -m 1" in board.install("--source", "0", keyboard=keyboard, fails=not goes_on)
    assert ("edge-export" in board.calls, board.config.exists()) == (goes_on, goes_on)


def test_a_line_installs_even_if_aravis_does_not(board):
    said = board.install("--source", "0", ABSENT="aravis", FAILING="apt-get install*")
    assert "Aravis was not installed" in said
    assert "The line is running" in said
