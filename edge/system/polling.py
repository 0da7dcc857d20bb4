"""Work that is done again and again on a thread of its own."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from edge.errors import EdgeError

log = logging.getLogger(__name__)

PATIENCE_S = 5


@contextmanager
def polling(
    name: str, every_s: float, work: Callable[[], object], first_s: float | None = None
) -> Iterator[None]:
    """A fault of the disk or of the input ends nothing, and is logged once while it lasts."""
    closed = threading.Event()

    def repeat() -> None:
        logged, wait_s = None, first_s or every_s
        while not closed.wait(wait_s):
            wait_s, fault = every_s, None
            try:
                work()
            except (EdgeError, OSError) as error:
                if (fault := str(error)) != logged:
                    log.error("Grading goes on, but %s has failed: %s", name, fault)
            logged = fault

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        closed.set()
        # Work that waits for a lock on damaged records must not hold up a stop.
        thread.join(PATIENCE_S)
