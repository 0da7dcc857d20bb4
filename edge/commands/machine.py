"""Checks of the machine itself. Each returns what it found, or raises with the remedy."""

from __future__ import annotations

import grp
import importlib
import os
import pwd
import re
import shlex
import sys
from pathlib import Path

from edge.errors import EdgeError
from edge.system.jetson import POWER_MODES_FILE, RELEASE_FILE, Jetson

LEAST_L4T = (36, 4)
LEAST_TENSORRT = (10, 3)
LEAST_OPENCV = (4, 8)
DEVICE_GROUPS = ("video", "render")
# A Jetson's GPU draws on the same memory, and an engine's build alone may take 1 GB of it.
LEAST_MEMORY_BYTES = 500_000_000
LEAST_JETSON_MEMORY_BYTES = 1_500_000_000

SEE_JETPACK = "make the venv with --system-site-packages, as systemd/install.sh does"


class MachineError(EdgeError):
    pass


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]+", version)))


def jetpack(board: Jetson) -> str:
    if not board.l4t:
        raise MachineError(
            f"/{RELEASE_FILE} names no release. Run: sudo apt install --reinstall nvidia-l4t-core"
        )
    found = f"{board.model} has L4T {'.'.join(map(str, board.l4t))} (JetPack {board.jetpack})"
    if board.l4t < LEAST_L4T:
        raise MachineError(f"{found}, whose TensorRT is too old. Flash JetPack 6.1 or later.")
    return found


def tensorrt() -> str:
    try:
        trt = importlib.import_module("tensorrt")
    except ImportError as error:
        raise MachineError(
            f"Cannot load TensorRT: {error}. Run sudo apt install nvidia-jetpack, and "
            f"{SEE_JETPACK}."
        ) from None
    if _numbers(trt.__version__) < LEAST_TENSORRT:
        raise MachineError(
            f"TensorRT {trt.__version__} is older than 10.3. Upgrade to JetPack 6.1 or later."
        )
    if Path(str(trt.__file__)).is_relative_to(sys.prefix) and sys.prefix != sys.base_prefix:
        raise MachineError(
            f"TensorRT {trt.__version__} comes from pip, and hides JetPack's. Run: "
            f"{_pip()} uninstall tensorrt"
        )
    return f"TensorRT {trt.__version__}"


def power(board: Jetson) -> str:
    mode = board.power_mode
    if mode is None:
        raise MachineError(
            f"/{POWER_MODES_FILE} does not list the current power mode. See sudo nvpmodel -q, and "
            "choose one with sudo nvpmodel -m ID."
        )
    if best := board.better_power_mode:
        raise MachineError(
            f"Power mode {mode.name} holds the GPU back. A change of mode has the engines built "
            "again at the next start, which can take an hour, so make it between shifts. If the "
            f"supply and the cooling allow {best.name}, run: sudo nvpmodel -m {best.id}"
        )
    return f"mode {mode.name}"


def opencv(*, on_jetson: bool) -> str:
    try:
        cv2 = importlib.import_module("cv2")
    except ImportError as error:
        raise MachineError(
            f"Cannot load OpenCV: {error}. {_opencv_remedy(error, on_jetson=on_jetson)}"
        ) from None
    found = f"OpenCV {cv2.__version__}"
    if _numbers(cv2.__version__) < LEAST_OPENCV:
        remedy = "sudo apt install nvidia-opencv"
        if not on_jetson:
            remedy = f"{_pip()} install --upgrade opencv-python"
        raise MachineError(f"{found} is older than 4.8. Run: {remedy}")
    if cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        return f"{found} with GStreamer"
    if on_jetson:
        raise MachineError(
            f"{found} at {Path(str(cv2.__file__)).parent} has no GStreamer, which CSI cameras "
            f"need. Run {_pip()} uninstall opencv-python opencv-python-headless, and {SEE_JETPACK}."
        )
    return f"{found} without GStreamer, which only csi:N and pipelines need"


def _opencv_remedy(error: ImportError, *, on_jetson: bool) -> str:
    if "numpy" in str(error):
        return f"It was built for numpy 1. Run: {_pip()} install 'numpy<2'"
    if on_jetson:
        return f"Run sudo apt install nvidia-jetpack, and {SEE_JETPACK}."
    return f"Run: {_pip()} install --force-reinstall --no-deps opencv-python-headless"


def _pip() -> str:
    return f"{shlex.quote(sys.executable)} -m pip"


def groups() -> str:
    if os.geteuid() == 0:
        return "root needs none; to check the service's user, run this with sudo -u edge-grade"
    held_ids = {os.getegid(), *os.getgroups()}
    held = {group.gr_name for group in grp.getgrall() if group.gr_gid in held_ids}
    user = next((u.pw_name for u in pwd.getpwall() if u.pw_uid == os.geteuid()), "USER")
    if missing := [name for name in DEVICE_GROUPS if name not in held]:
        raise MachineError(
            f"{user} is not in {' or '.join(missing)}, which the GPU and the cameras need. Run "
            f"sudo usermod -aG {','.join(missing)} {user}, and log in again."
        )
    return f"{user} is in {' and '.join(DEVICE_GROUPS)}"


def available_memory_bytes(root: Path) -> int | None:
    meminfo = root / "proc/meminfo"
    found = meminfo.exists() and re.search(r"MemAvailable:\s*([0-9]+) kB", meminfo.read_text())
    return int(found[1]) * 1024 if found else None


def memory(root: Path, *, on_jetson: bool) -> str:
    available = available_memory_bytes(root)
    if available is None:
        return "this system does not say how much is available"
    least = LEAST_JETSON_MEMORY_BYTES if on_jetson else LEAST_MEMORY_BYTES
    if available < least:
        raise MachineError(
            f"Only {available / 1e9:.1f} GB is available, of the {least / 1e9:g} GB needed. Stop "
            "other programs, or the desktop: sudo systemctl isolate multi-user.target"
        )
    return f"{available / 1e9:.1f} GB available"
