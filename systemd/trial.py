"""Tries the installed unit under the real systemd, as a copy with settings and records of its own.

Usage: sudo /opt/edge-grade/bin/python systemd/trial.py CONFIG
Prints each thing as it is seen to hold. CONFIG's bundle is copied, and never changed.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from edge.settings.config import load_config
from edge.standard.choice import open_bundle

NAME, USER = "edge-grade-trial", "edge-grade"
INSTALLED = Path("/etc/systemd/system/edge-grade.service")
COPY = Path(f"/run/systemd/system/{NAME}.service")
STATE = Path("/var/lib", NAME)
LONGER_THAN_WATCHDOG_S = 45
RESTART_S = 600


class TrialError(Exception):
    pass


def systemctl(*arguments: str) -> str:
    ended = subprocess.run(["systemctl", *arguments], capture_output=True, text=True)
    if ended.returncode:
        raise TrialError(ended.stderr.strip())
    return ended.stdout.strip()


def show(name: str) -> str:
    return systemctl("show", "--value", "--property", name, NAME)


def expect(holds: Callable[[], bool], claim: str, within_s: float = 0) -> None:
    deadline_s = time.monotonic() + within_s
    while not holds():
        if time.monotonic() > deadline_s:
            raise TrialError(f"Not so: {claim}")
        time.sleep(1)
    print(claim, flush=True)


def copy_of(unit: str) -> str:
    """The unit with other folders. The cloud key's file is then missing, as it may be."""
    for folder in ("/var/lib/edge-grade", "/etc/edge-grade"):
        unit = unit.replace(folder, str(STATE))
    return unit.replace("Directory=edge-grade\n", f"Directory={NAME}\n")


@contextmanager
def trial_unit(config: Path) -> Iterator[None]:
    settings = load_config(config)
    shutil.rmtree(STATE, ignore_errors=True)
    try:
        STATE.mkdir(0o750)
        shutil.copytree(open_bundle(settings).folder, STATE / "bundle")
        own = {"bundle": str(STATE / "bundle"), "state": str(STATE)}
        (STATE / "config.yaml").write_text(yaml.safe_dump(settings.model_dump(mode="json") | own))
        for path in (STATE, *STATE.rglob("*")):
            shutil.chown(path, USER, USER)
        COPY.write_text(copy_of(INSTALLED.read_text()))
        systemctl("daemon-reload")
        yield
    finally:
        subprocess.run(["systemctl", "stop", NAME], check=False)
        shutil.rmtree(STATE, ignore_errors=True)
        COPY.unlink(missing_ok=True)
        systemctl("daemon-reload")


def try_unit() -> None:
    engines = sorted(STATE.rglob("*.engine"), key=lambda path: path.stat().st_size)
    if engines:
        os.truncate(engines[0], 100)
    systemctl("start", NAME)
    print(f"It is ready: {show('StatusText')}", flush=True)
    if engines:
        expect(lambda: "TensorRT" in show("StatusText"), "It rebuilt a cut engine in its sandbox.")
    first_pid = show("MainPID")
    time.sleep(LONGER_THAN_WATCHDOG_S)
    expect(lambda: show("MainPID") == first_pid != "0", "It feeds the watchdog.")
    print(show("StatusText"), flush=True)
    systemctl("kill", "--kill-who=main", "--signal=SIGSTOP", NAME)
    expect(
        lambda: show("MainPID") != first_pid and show("SubState") == "running",
        "It is ready again after a hang.",
        RESTART_S,
    )
    # A stopped unit is unloaded and forgets its result, so the stop is asked of the process.
    systemctl("kill", "--kill-who=main", "--signal=SIGTERM", NAME)
    expect(lambda: show("ActiveState") == "inactive", "It ends cleanly on SIGTERM.", 30)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if not Path("/run/systemd/system").is_dir() or not INSTALLED.exists() or os.geteuid():
        sys.exit("This needs root, a running systemd, and systemd/install.sh to have been run.")
    # So that the copy is removed however this ends.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with trial_unit(Path(sys.argv[1])):
            try_unit()
    except TrialError as error:
        journal = ["journalctl", "--no-pager", "--output=cat", "--lines=40", "--unit", NAME]
        subprocess.run(journal, stdout=sys.stderr, check=False)
        sys.exit(str(error))


if __name__ == "__main__":
    main()
