"""Writes records on its own thread, so that the camera loop does not wait on the disk."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from typing import Any

from edge.errors import StoreError
from edge.store.records import Records

# Minutes of fruit at any real rate. Past it the disk is dead, not slow.
MAX_WAITING = 50_000

Row = dict[str, Any]


class Recorder:
    """Calls `announce` with each row and its id, in order, once the row is on disk."""

    def __init__(self, records: Records, announce: Callable[[Row], None]) -> None:
        self._records, self._announce = records, announce
        self._waiting: queue.SimpleQueue[Row | None] = queue.SimpleQueue()
        self._fault: Exception | None = None
        self._thread = threading.Thread(target=self._write, name="recorder")

    def __enter__(self) -> Recorder:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.put(None)
        self._thread.join()
        if self._fault:
            raise self._fault

    def add(self, row: Row) -> None:
        self._waiting.put(row)

    def check(self) -> None:
        """Raises if fruit is no longer being recorded or announced."""
        if self._fault:
            raise self._fault
        if self._waiting.qsize() > MAX_WAITING:
            raise StoreError(f"Writing to {self._records.path} has stalled. Check the disk.")

    def _write(self) -> None:
        batch: list[Row | None] = []
        while None not in batch:
            batch = [self._waiting.get()]
            batch += [self._waiting.get() for _ in range(self._waiting.qsize())]
            rows = [row for row in batch if row]
            try:
                for fruit_id, row in zip(self._records.add_fruit(rows), rows, strict=True):
                    self._announce({"id": fruit_id} | row)
            # Goes on to the end, so that a closed pipe costs no decided fruit its record.
            except Exception as fault:  # noqa: BLE001
                self._fault = self._fault or fault
