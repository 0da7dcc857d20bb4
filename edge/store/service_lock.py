"""Only one service grades into a state folder at a time."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from edge.errors import StoreError

LOCK_FILE = "service.lock"
RESERVE_BYTES = 8_000_000
# Long enough for one who only looks whether the lock is held.
PATIENCE_S = 0.3


def service_runs(state: Path) -> bool:
    """One who may not try the lock cannot rule it out."""
    try:
        with FileLock(state / LOCK_FILE, timeout=0):
            return False
    except OSError:
        return True


@contextmanager
def sole_service(state: Path) -> Iterator[None]:
    """The system lets the lock go with the process, however that ends."""
    lock = FileLock(state / LOCK_FILE, timeout=PATIENCE_S)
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
