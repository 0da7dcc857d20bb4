"""Looks after the state folder while the service runs: its space and the clock."""

from __future__ import annotations

import shutil
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from edge.errors import StoreError
from edge.settings.config import RecordsConfig
from edge.store.pictures import prune_pictures
from edge.store.recorder import MAX_WAITING_WITH_PICTURES, Recorder
from edge.store.records import EARLIEST_UTC, MIN_FREE_BYTES, Records, utc_now
from edge.system.health import Alarm, Health
from edge.system.polling import polling

LOOK_EVERY_S, PRUNE_EVERY_S = 1, 30
WRONG_CLOCK = Alarm(
    "clock",
    "The clock is wrong, so reports will mark these fruit's times as doubtful.",
    "Set it, or fit the board's clock battery. Sorting is not affected.",
)
BEHIND = Alarm("disk", "Records are written too slowly, and wait in memory.", "Check the disk.")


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

    def prune() -> None:
        # The recorder raises the alarm for a disk that fails.
        with suppress(StoreError), closing(Records(state)) as records:
            while prune_pictures(records, config.pictures_mb * 1e6) and not closed.wait(0.05):
                pass

    look()
    with (
        polling("housekeeping", LOOK_EVERY_S, look),
        polling("pruning", PRUNE_EVERY_S, prune, first_s=LOOK_EVERY_S),
    ):
        try:
            yield
        finally:
            closed.set()
