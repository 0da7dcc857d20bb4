"""Reads a source on its own thread, so that decoding overlaps with grading."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator

from edge.camera.source import Source
from edge.errors import CameraError
from edge.types import Frame

READ_AHEAD_FRAMES = 4
# Two ride out one slow step without letting the picture grow old.
LIVE_FRAMES = 2
POLL_S = 0.1
# A stream is probed for a while before its first picture.
OPENING_TIMEOUTS = 3


class Capture:
    """A file waits for its reader. A live source drops its oldest frame, and says so."""

    def __init__(
        self,
        source: Source,
        timeout_s: float,
        stop: threading.Event,
        dropped: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._source, self._timeout_s, self._stop, self._dropped = source, timeout_s, stop, dropped
        self._waiting: deque[Frame] = deque(
            maxlen=LIVE_FRAMES if source.live else READ_AHEAD_FRAMES
        )
        self._changed = threading.Condition()
        self._ended = self._closed = False
        self._fault: Exception | None = None
        # A daemon, since a read from a stalled camera may never return.
        self._thread = threading.Thread(target=self._read, name="capture", daemon=True)

    def __enter__(self) -> Capture:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join(timeout=0.5)

    @property
    def is_reading(self) -> bool:
        return self._thread.is_alive()

    def __iter__(self) -> Iterator[Frame]:
        return filter(None, self.polled())

    def polled(self) -> Iterator[Frame | None]:
        """None after each short wait. Ends with the source or on `stop`, or raises its fault."""
        deadline_s = time.monotonic() + OPENING_TIMEOUTS * self._timeout_s
        while not self._stop.is_set():
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._ended, POLL_S)
                frame, ended = self._waiting.popleft() if self._waiting else None, self._ended
                self._changed.notify_all()
            if frame:
                deadline_s = time.monotonic() + self._timeout_s
            elif ended and self._fault:
                raise self._fault
            elif ended:
                return
            elif self._source.live and time.monotonic() > deadline_s:
                raise CameraError(
                    f"No picture from {self._source.name} for {self._timeout_s:g} s. "
                    "Check its cable and power."
                )
            yield frame

    def _read(self) -> None:
        next_index = 0
        try:
            for frame in self._source.frames:
                if self._source.counts_exposures:
                    self._dropped(frame.index - next_index)
                next_index = frame.index + 1
                with self._changed:
                    self._changed.wait_for(
                        lambda: self._source.live or self._closed or not self._full
                    )
                    if self._closed:
                        return
                    if self._full:
                        self._dropped(1)
                    self._waiting.append(frame)
                    self._changed.notify_all()
        except Exception as fault:  # noqa: BLE001 - raised again on the reader's thread
            self._fault = fault
        finally:
            # The camera is let go, so that it can be opened again.
            getattr(self._source.frames, "close", lambda: None)()
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    @property
    def _full(self) -> bool:
        return len(self._waiting) == self._waiting.maxlen
