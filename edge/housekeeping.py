"""Looks after the state folder while the service runs: its lock, its space and the clock."""

from __future__ import annotations

import logging
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from edge.config import RecordsConfig
from edge.errors import StoreError
from edge.health import Alarm, Health
from edge.store.pictures import prune_pictures
from edge.store.recorder import MAX_WAITING_WITH_PICTURES, Recorder
from edge.store.records import EARLIEST_UTC, MIN_FREE_BYTES, Records, utc_now

log = logging.getLogger(__name__)

EVERY_S, PRUNE_EVERY = 1, 30
RESERVE_BYTES = 8_000_000
WRONG_CLOCK = Alarm(
    "clock",
    "The clock is wrong, so reports will mark these fruit's times as doubtful.",
    "Set it, or fit the board's clock battery. Sorting is not affected.",
)
BEHIND = Alarm("disk", "Records are written too slowly, and wait in memory.", "Check the disk.")


@contextmanager
def sole_service(state: Path) -> Iterator[None]:
    """The system lets the lock go with the process, however that ends."""
    lock = FileLock(state / "service.lock", timeout=0)
    try:
        state.mkdir(parents=True, exist_ok=True)
        _keep_reserve(state)
        lock.acquire()
    except Timeout:
        raise StoreError(
            f"Another edge-grade run is using {state}. Stop it, or give this one its own --state."
        ) from None
    except OSError as error:
        raise StoreError(
            f"Cannot use the records in {state}: {error.strerror}. Choose another with --state."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _keep_reserve(state: Path) -> None:
    """Room that is given up at a start on a full disk, where SQLite could not even open."""
    reserve, free = state / "reserve", shutil.disk_usage(state).free
    if free < RESERVE_BYTES / 8:
        reserve.unlink(missing_ok=True)
    elif free > 2 * RESERVE_BYTES and not reserve.exists():
        # Zeros might be compressed away.
        reserve.write_bytes(os.urandom(RESERVE_BYTES // 8) * 8)


@contextmanager
def housekeeping(
    state: Path, config: RecordsConfig, recorder: Recorder, health: Health
) -> Iterator[None]:
    closed = threading.Event()

    def look() -> None:
        low = shutil.disk_usage(state).free < MIN_FREE_BYTES
        recorder.keeps_pictures = config.pictures_mb > 0 and not low
        fault = f"Under {MIN_FREE_BYTES // 10**6} MB is free, so no new pictures are kept."
        remedy = "Make room on the disk. Sorting goes on."
        health.set("space", Alarm("disk", fault, remedy) if low else None)
        health.set("behind", BEHIND if recorder.waiting > 5 * MAX_WAITING_WITH_PICTURES else None)
        health.set("clock", WRONG_CLOCK if utc_now() < EARLIEST_UTC else None)

    def keep_house() -> None:
        rounds = 0
        while not closed.wait(EVERY_S):
            # The recorder raises the alarm for a disk that fails.
            with suppress(StoreError, OSError):
                look()
                if rounds % PRUNE_EVERY == 0:
                    with closing(Records(state)) as records:
                        while prune_pictures(records, config.pictures_mb * 1e6):
                            if closed.wait(0.05):
                                break
            rounds += 1

    look()
    thread = threading.Thread(target=keep_house, name="housekeeping")
    thread.start()
    try:
        yield
    finally:
        closed.set()
        thread.join()
