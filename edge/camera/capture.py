"""Reads a source on its own thread, so that decoding overlaps with grading."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Iterator

from edge.camera.sources import Source
from edge.errors import CameraError
from edge.types import Frame

READ_AHEAD_FRAMES = 4
# Two ride out one slow step without letting the picture grow old.
LIVE_FRAMES = 2
POLL_S = 0.1


class Capture:
    """A file waits for its reader. A live source drops its oldest frame, and counts it."""

    def __init__(self, source: Source, timeout_s: float, stop: threading.Event) -> None:
        self._source, self._timeout_s, self._stop = source, timeout_s, stop
        self._waiting: deque[Frame] = deque(
            maxlen=LIVE_FRAMES if source.live else READ_AHEAD_FRAMES
        )
        self._changed = threading.Condition()
        self._ended = self._closed = False
        self._fault: Exception | None = None
        self.dropped = 0
        # A daemon, since a read from a stalled camera may never return.
        self._thread = threading.Thread(target=self._read, name="capture", daemon=True)

    def __enter__(self) -> Capture:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join(timeout=2)

    def __iter__(self) -> Iterator[Frame]:
        """Ends with the source or on `stop`. Raises the source's fault after its last frame."""
        while frame := self._next():
            yield frame

    def _next(self) -> Frame | None:
        deadline_s = time.monotonic() + self._timeout_s
        with self._changed:
            while not self._stop.is_set():
                if self._waiting:
                    self._changed.notify_all()
                    return self._waiting.popleft()
                if self._fault:
                    raise self._fault
                if self._ended:
                    break
                if self._source.live and time.monotonic() > deadline_s:
                    raise CameraError(
                        f"No picture from {self._source.name} for {self._timeout_s:g} s. "
                        "Check its cable and power."
                    )
                self._changed.wait(POLL_S)
        return None

    def _read(self) -> None:
        try:
            for frame in self._source.frames:
                with self._changed:
                    self._changed.wait_for(
                        lambda: self._source.live or self._closed or not self._full
                    )
                    if self._closed:
                        return
                    self.dropped += self._full
                    self._waiting.append(frame)
                    self._changed.notify_all()
        except Exception as fault:  # noqa: BLE001 - raised again on the reader's thread
            self._fault = fault
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    @property
    def _full(self) -> bool:
        return len(self._waiting) == self._waiting.maxlen
