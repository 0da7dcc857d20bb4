"""The frames of a line's cameras, as one stream."""

from __future__ import annotations

import heapq
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from queue import SimpleQueue

from edge.camera.feed import Feed
from edge.camera.source import Source
from edge.settings.cameras import CameraConfig
from edge.system.health import Health
from edge.types import Frame

Frames = Generator[Frame | None, None, None]
# A camera's number from 0, and its frame or, while it cannot look, None.
Look = tuple[int, Frame | None]


def merged(
    sources: Sequence[Source],
    cameras: Sequence[CameraConfig],
    health: Health,
    stop: threading.Event,
) -> Generator[Look, None, None]:
    feeds = [
        Feed(source, camera, health, stop, number if len(sources) > 1 else None).frames()
        for number, (source, camera) in enumerate(zip(sources, cameras, strict=True))
    ]
    if len(feeds) > 1 and sources[0].live:
        yield from _as_they_come(feeds)
        return
    with ExitStack() as held:
        timed = [
            _timed(number, held.enter_context(closing(feed)), sources[number].fps)
            for number, feed in enumerate(feeds)
        ]
        yield from (look for _, look in heapq.merge(*timed, key=lambda one: one[0]))


def _timed(number: int, feed: Frames, fps: float) -> Iterator[tuple[float, Look]]:
    time_s = 0.0
    for frame in feed:
        time_s = frame.time_s if frame else time_s + 1 / fps
        yield time_s, (number, frame)


def _as_they_come(feeds: Sequence[Frames]) -> Iterator[Look]:
    """No camera waits for another. Each is read again only once its last frame has been taken."""
    arrived, closed = SimpleQueue[Look | Exception | None](), threading.Event()
    turns = [threading.Semaphore(0) for _ in feeds]

    def read(number: int) -> None:
        try:
            with closing(feeds[number]) as feed:
                for frame in feed:
                    arrived.put((number, frame))
                    turns[number].acquire()
                    if closed.is_set():
                        break
            arrived.put(None)
        except Exception as fault:  # noqa: BLE001 - raised again on the reader's thread
            arrived.put(fault)

    readers = [
        threading.Thread(target=read, args=[number], name=f"camera {number + 1}", daemon=True)
        for number in range(len(feeds))
    ]
    try:
        for reader in readers:
            reader.start()
        while look := arrived.get():
            if isinstance(look, Exception):
                raise look
            yield look
            turns[look[0]].release()
    finally:
        closed.set()
        for turn in turns:
            turn.release()
        for reader in readers:
            reader.join(timeout=1)
