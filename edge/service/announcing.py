"""Announces fruit on a thread of its own, so that a reader who stalls holds up no record."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue

from edge.store.records import Row
from edge.system.health import Alarm, Health

log = logging.getLogger(__name__)

MAX_WAITING = 20_000
PATIENCE_S = 2
UNREAD = Alarm(
    "link", "Standard output is not being read.", "Its lines are lost; the records are not."
)


@contextmanager
def announcing(
    announce: Callable[[Row], None], health: Health, stop: threading.Event
) -> Iterator[Callable[[Row], None]]:
    """At the end it waits for the reader to take the rest, but not for long once `stop` is set."""
    waiting, faults = SimpleQueue[Row | None](), list[Exception]()

    def work() -> None:
        try:
            while row := waiting.get():
                announce(row)
        except Exception as fault:  # noqa: BLE001 - raised again by the next call, or at the end
            faults.append(fault)

    def hand_over(row: Row) -> None:
        if faults:
            raise faults[0]
        if waiting.qsize() < MAX_WAITING:
            waiting.put(row)
        else:
            health.set("announcing", UNREAD, 60)

    thread = threading.Thread(target=work, name="announcing", daemon=True)
    thread.start()
    try:
        yield hand_over
    finally:
        waiting.put(None)
        thread.join(PATIENCE_S)
        while thread.is_alive() and not stop.is_set():
            thread.join(0.1)
        if thread.is_alive():
            log.warning("%d fruit are in the records, but were not printed.", waiting.qsize())
    if faults:
        raise faults[0]
