"""Tests and times, on a real Jetson, all that cannot be tried without one.

It works in a folder of its own, and leaves the line's settings, bundle and records alone. The
result file is written again after each step, whether that passed or not.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from functools import cached_property, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml
from commands import Measured, film, installed, measure

from edge.commands.machine import available_memory_bytes
from edge.errors import EdgeError
from edge.settings.config import STANDARD_NAME, Config, load_config
from edge.system.jetson import ROOT, Jetson, is_jetson

LINE_CONFIG = Path("/etc/edge-grade/config.yaml")
UNIT_TRIAL = Path(__file__).resolve().parents[1] / "systemd" / "trial.py"
PACKAGES = ("edge-grade", "llama-cpp-python", "numpy", "onnx", "onnxruntime", "pycuda", "tensorrt")
ENDLESS_BELT = {"source": "sim", "simulator": {"fruit": 20_000}}
LIVE_S = 45
LOG_LINES = 40

# What a step has found. It fills this in as it goes, so that a failure keeps the rest.
Found = dict[str, Any]


class FailedError(Exception):
    pass


class SkippedError(Exception):
    pass


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise FailedError(complaint)


def run(found: Found, *command: object, **limit: float) -> Measured:
    with memory_watched(found):
        measured = measure(*command, **limit)
    log = measured.log.splitlines()[-LOG_LINES:]
    found.update(exit_status=measured.status, log=log, peak_process_mb=round(measured.peak_mb))
    return measured


def require_clean_exit(measured: Measured) -> None:
    last_words = "".join(measured.log.strip().splitlines()[-1:])
    require(measured.status == 0, f"Exit status {measured.status}. {last_words}")


@contextmanager
def memory_watched(found: Found) -> Iterator[None]:
    """What the GPU takes of a Jetson's memory shows only in the whole system's figure."""
    readings, done = [available_memory_bytes(ROOT) or 0], threading.Event()

    def watch() -> None:
        while not done.wait(0.2):
            readings.append(available_memory_bytes(ROOT) or 0)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        found["peak_system_mb"] = round((readings[0] - min(readings)) / 2**20)


class Bench:
    def __init__(self, folder: Path, line: Config, fruit: int) -> None:
        self._folder, self._line, self._fruit = folder, line, fruit
        self._built: dict[str, Path | None] = {"cpu": None}
        self._camera_works = False

    def steps(self) -> dict[str, Callable[[Found], None]]:
        return {
            "environment": self.environment,
            "count-cpu": partial(self.count, "cpu"),
            "build-fp16": partial(self.build, "fp16"),
            "count-fp16": partial(self.count, "fp16"),
            "build-int8": partial(self.build, "int8"),
            "count-int8": partial(self.count, "int8"),
            "check": self.check,
            "sigterm": self.sigterm,
            "camera": self.camera,
            "unit": self.unit,
        }

    def environment(self, found: Found) -> None:
        found.update(system=platform.platform(), python=platform.python_version())
        found["cores"] = os.cpu_count()
        for package in PACKAGES:
            with suppress(metadata.PackageNotFoundError):
                found[package] = metadata.version(package)
        require(is_jetson(), "This is not a Jetson, and no figure here is a Jetson's.")
        board = Jetson.read()
        found.update(board=board.model, l4t=".".join(map(str, board.l4t)))
        found["power_mode"] = board.power_mode and board.power_mode.name

    def build(self, precision: str, found: Found) -> None:
        out = self._folder / precision
        command: list[object] = ["--target", "jetson", "--precision", precision, "--out", out]
        command += ["--from", self._line.bundle or STANDARD_NAME]
        if self._line.weights:
            command += ["--weights", self._line.weights]
        if precision == "int8":
            # Not the belt that is counted afterwards.
            film(self._folder / "calibration.mp4", "--fruit", self._fruit, "--seed", 2)
            command += ["--frames", self._folder / "calibration.mp4"]
        measured = run(found, installed("edge-export"), *command)
        found["output"] = measured.out.splitlines()
        require_clean_exit(measured)
        manifest = json.loads((out / "manifest.json").read_text())
        models = (manifest["detector"], *manifest["members"], manifest["grader"])
        engines = found["engines"] = {model["name"]: model.get("engine") for model in models}
        require(all(engines.values()), "No engines were built.")
        require(all(e["parity"] for e in engines.values()), "Some engines are unchecked.")
        self._built[precision] = out

    def count(self, precision: str, found: Found) -> None:
        config = self._config(precision, source=str(self._folder / "belt.mp4"))
        truth = self._truth
        measured = self._grade(found, config)
        lanes, height_px = Config().simulator.lanes, Config().camera.height
        middles_px = ((fruit["box"][1] + fruit["box"][3]) / 2 for fruit in measured.lines)
        counted = Counter(int(middle * lanes / height_px) for middle in middles_px)
        found.update(
            counted=counted.total(),
            expected=truth["count"],
            outlets=Counter(fruit["outlet"] for fruit in measured.lines),
            frames_per_s_with_start_up=round(truth["frames"] / measured.seconds, 1),
        )
        exact = counted == Counter(fruit["lane"] for fruit in truth["fruits"])
        require(exact, "The count is not exact in every lane.")

    def check(self, found: Found) -> None:
        config = self._config(self._best(found), **self._camera_settings)
        measured = run(found, installed("edge-grade"), "check", "--config", config)
        found["output"] = measured.out.splitlines()
        faults = [line.split()[1] for line in found["output"] if line.startswith("FAULT")]
        require(not faults, f"Faults in: {', '.join(faults)}.")
        require_clean_exit(measured)

    def sigterm(self, found: Found) -> None:
        config = self._config(self._best(found), **ENDLESS_BELT)
        measured = self._grade(found, config, stop_after_s=LIVE_S)
        require(measured.lines, f"No fruit was graded in {LIVE_S} s.")

    def camera(self, found: Found) -> None:
        if self._line.source in (None, "sim"):
            raise SkippedError("No camera is configured. Give --source.")
        config = self._config(self._best(found), **self._camera_settings)
        measured = self._grade(found, config, stop_after_s=LIVE_S)
        require("frames/s" in measured.log, f"No frame was graded in {LIVE_S} s.")
        # A file ends early, and the unit's trial needs a source that does not.
        self._camera_works = measured.seconds >= LIVE_S

    def unit(self, found: Found) -> None:
        source = self._camera_settings if self._camera_works else ENDLESS_BELT
        config = self._config(self._best(found), **source)
        measured = run(found, sys.executable, UNIT_TRIAL, config)
        found["output"] = measured.out.splitlines()
        require_clean_exit(measured)

    def _best(self, found: Found) -> str:
        bundle = found["bundle"] = "fp16" if "fp16" in self._built else "cpu"
        return bundle

    @property
    def _camera_settings(self) -> dict[str, Any]:
        return self._line.model_dump(mode="json", include={"source", "camera"})

    @cached_property
    def _truth(self) -> dict[str, Any]:
        belt = ("--fruit", self._fruit, "--seed", 1, "--spacing", 1.8)
        return film(self._folder / "belt.mp4", *belt)

    def _config(self, precision: str, **settings: object) -> Path:
        """A file, since a camera's password on a command line is there for all to see."""
        if precision not in self._built:
            raise SkippedError(f"It needs the engines of build-{precision}.")
        bundle, file = self._built[precision], self._folder / "config.yaml"
        own = {"bundle": bundle and str(bundle), "state": str(self._folder)}
        file.write_text(yaml.safe_dump(settings | own))
        return file

    def _grade(self, found: Found, config: Path, **limit: float) -> Measured:
        command = (installed("edge-grade"), "run", "--headless", "--json", "--config", config)
        measured = run(found, *command, **limit)
        require_clean_exit(measured)
        return measured


def attempt(step: Callable[[Found], None]) -> Found:
    found: Found = {}
    started_s = time.monotonic()
    try:
        step(found)
        outcome = {"outcome": "passed"}
    except SkippedError as reason:
        outcome = {"outcome": "skipped", "reason": str(reason)}
    except (FailedError, SystemExit) as reason:
        outcome = {"outcome": "failed", "reason": str(reason)}
    except Exception as fault:  # noqa: BLE001 - the later steps are still worth having
        outcome = {"outcome": "failed", "reason": repr(fault)}
    return outcome | {"seconds": round(time.monotonic() - started_s, 1)} | found


def write(result: Found, file: Path) -> None:
    file.write_text(json.dumps(result, indent=2) + "\n")
    if os.geteuid() == 0 and "SUDO_UID" in os.environ:
        os.chown(file, int(os.environ["SUDO_UID"]), int(os.environ["SUDO_GID"]))


def line_settings(source: str | None) -> Config:
    busy = ["systemctl", "show", "--value", "--property=ActiveState", "edge-grade"]
    state = (
        shutil.which("systemctl") and subprocess.run(busy, capture_output=True, text=True).stdout
    )
    if (state or "").strip() not in ("", "inactive", "failed"):
        raise EdgeError(
            "The line is running, and would lose its camera and GPU to this test. First run: "
            "sudo systemctl stop edge-grade"
        )
    return load_config(LINE_CONFIG if os.access(LINE_CONFIG, os.R_OK) else None, source=source)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", help=f"the camera (default: the one in {LINE_CONFIG})")
    parser.add_argument("--out", type=Path, default=Path("runs/jetson.json"))
    parser.add_argument("--fruit", type=int, default=600, help="how many to count")
    names = list(Bench(Path(), Config(), 0).steps())
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="these steps alone")
    options = parser.parse_args()

    steps: dict[str, Found] = {name: {"outcome": "not run"} for name in names}
    started = datetime.now(timezone.utc).isoformat(timespec="seconds")
    result = {"started_utc": started, "passed": False, "steps": steps}
    try:
        options.out.parent.mkdir(parents=True, exist_ok=True)
        write(result, options.out)
    except OSError as error:
        sys.exit(f"Error: {error}. Give --out a file that can be written.")
    try:
        with tempfile.TemporaryDirectory(prefix="edge-grade-") as scratch:
            bench = Bench(Path(scratch), line_settings(options.source), options.fruit)
            for name, step in bench.steps().items():
                if name in options.only:
                    print(f"{name:<13}", end="", flush=True)
                    steps[name] = attempt(step)
                    print(f"{steps[name]['outcome']:<9}{steps[name].get('reason', '')}", flush=True)
                    write(result, options.out)
    except (EdgeError, KeyboardInterrupt) as reason:
        result["stopped"] = str(reason) or "Interrupted."
        print(result["stopped"], file=sys.stderr)
    result["passed"] = all(step["outcome"] == "passed" for step in steps.values())
    write(result, options.out)
    print(f"Wrote {options.out}")
    sys.exit(any(steps[name]["outcome"] != "passed" for name in options.only))


if __name__ == "__main__":
    main()
