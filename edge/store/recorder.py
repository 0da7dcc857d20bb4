"""Writes records on its own thread, so that the camera loop does not wait on the disk."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from edge.errors import DamagedStoreError, StoreError
from edge.store.pictures import Kind, add_picture, prune_pictures
from edge.store.records import Records, Row, announced_part
from edge.system.health import Alarm, Health
from edge.types import Decision

# Over an hour at 10 fruit a second. Past it new fruit is sorted, and only counted.
MAX_WAITING = 50_000
# A row is small and a picture is not, so a slow disk costs pictures first.
MAX_WAITING_WITH_PICTURES = 200
MAX_BATCH = 100
RETRY_S = LOOK_EVERY_S = 0.5


@dataclass
class _Fruit:
    row: Row
    picture: tuple[Kind, Decision] | None


@dataclass
class _Change:
    make: Callable[[Records], object]
    made: Callable[[], None] | None


class Recorder:
    """Calls `announce` with each row and its id, in order, once the row is on disk.

    What the disk refuses waits in memory, and is tried again.
    """

    def __init__(self, records: Records, announce: Callable[[Row], None], health: Health) -> None:
        self._records, self._announce, self._health = records, announce, health
        self._waiting: deque[_Fruit | _Change] = deque()
        self._changed, self._closed = threading.Condition(), False
        self._refusal: StoreError | None = None
        self._fault: Exception | None = None
        self._thread = threading.Thread(target=self._write, name="recorder")
        self.keeps_pictures = True

    def __enter__(self) -> Recorder:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()
        self._health.lose("records", sum(isinstance(job, _Fruit) for job in self._waiting))
        self.check()
        if lost := self._health.losses["records"]:
            raise StoreError(f"{lost} fruit were sorted but not recorded. {self._refusal or ''}")

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def add(self, row: Row, picture: tuple[Kind, Decision] | None = None) -> None:
        has_room = self.keeps_pictures and self.waiting < MAX_WAITING_WITH_PICTURES
        self._health.lose("pictures", bool(picture and not has_room))
        if not self._put(_Fruit(row, picture if has_room else None)):
            self._health.lose("records")
            fault = "Fruit is sorted, but no longer recorded."
            self._health.set("records lost", Alarm("disk", fault, "Make room on the disk."), 60)

    def write(
        self, change: Callable[[Records], object], made: Callable[[], None] | None = None
    ) -> None:
        self._put(_Change(change, made))

    def check(self) -> None:
        """Raises if fruit is no longer being announced."""
        if self._fault:
            raise self._fault

    def _put(self, job: _Fruit | _Change) -> bool:
        with self._changed:
            if has_room := self.waiting < MAX_WAITING:
                self._waiting.append(job)
                self._changed.notify()
        return has_room

    def _write(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed, LOOK_EVERY_S)
                batch, last_try = list(islice(self._waiting, MAX_BATCH)), self._closed
            try:
                self._records.refuse_if_gone()
                if batch:
                    self._store(batch)
                elif last_try:
                    return
            except DamagedStoreError as fault:
                self._fault = fault
                return
            except StoreError as refusal:
                if not self._make_room(batch, refusal) and self._pause(last_try):
                    return
            except Exception as fault:  # noqa: BLE001 - raised again by check
                self._fault = fault
                return

    def _store(self, batch: list[_Fruit | _Change]) -> None:
        with self._records.writing():
            ids = [self._store_one(job) for job in batch]
        self._records.refuse_if_gone()
        with self._changed:
            for _ in batch:
                self._waiting.popleft()
        if self._refusal and not self._waiting:
            self._refusal = None
            self._health.set("records", None)
        for fruit_id, job in zip(ids, batch, strict=True):
            try:
                if isinstance(job, _Fruit):
                    self._announce({"id": fruit_id} | announced_part(job.row))
                elif job.made:
                    job.made()
            # Goes on to the end, so that a closed pipe costs no decided fruit its record.
            except Exception as fault:  # noqa: BLE001
                self._fault = self._fault or fault

    def _store_one(self, job: _Fruit | _Change) -> int | None:
        if isinstance(job, _Change):
            job.make(self._records)
            return None
        fruit_id = self._records.add("fruit", job.row)
        if job.picture:
            add_picture(self._records, fruit_id, job.row["lot"], *job.picture)
        return fruit_id

    def _make_room(self, batch: list[_Fruit | _Change], refusal: StoreError) -> bool:
        """Whether another try has a better chance."""
        self._refusal = refusal
        fault = f"Records cannot be written, and wait in memory. {refusal}"
        self._health.set("records", Alarm("disk", fault, "Sorting goes on. Do not switch off."))
        pictured = [job for job in batch if isinstance(job, _Fruit) and job.picture]
        for job in pictured:
            job.picture = None
        self._health.lose("pictures", len(pictured))
        with suppress(StoreError):
            # Its log is then written from the start again, and needs no new space.
            self._records.rows("PRAGMA wal_checkpoint(RESTART)")
        with suppress(StoreError):
            if refusal.disk_is_full and prune_pictures(self._records, 0, at_most=20):
                return True
        return bool(pictured)

    def _pause(self, last_try: bool) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._closed, RETRY_S)
        return last_try
