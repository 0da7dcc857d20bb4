"""The console's picture of the belt."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator

from edge.display.overlay import Overlay
from edge.media.pictures import as_jpeg
from edge.types import Frame, Shown

PICTURES_A_S = 8
WATCHED_FOR_S = 1
JPEG_QUALITY = 75


class LiveView:
    """The latest frame and its fruit. It is drawn and encoded once, by the first who asks."""

    def __init__(self, overlay: Overlay) -> None:
        self._overlay, self._drawing = overlay, threading.Lock()
        self._asked_s = self._offered_s = -math.inf
        self._scene: tuple[Frame, list[Shown], float] | None = None
        self._drawn: tuple[object, bytes] = None, b""
        self.encoded = 0

    def offer(self, frame: Frame, shown: Callable[[], list[Shown]]) -> None:
        now_s = time.monotonic()
        if now_s - self._asked_s < WATCHED_FOR_S and now_s - self._offered_s >= 0.9 / PICTURES_A_S:
            self._scene, self._offered_s = (frame, shown(), now_s), now_s

    def jpeg(self) -> tuple[bytes, float] | None:
        """The latest picture as a JPEG, with its age in seconds."""
        self._asked_s = time.monotonic()
        with self._drawing:
            if not (scene := self._scene):
                return None
            frame, shown, offered_s = scene
            if self._drawn[0] is not scene:
                picture = self._overlay.for_console(frame.image_bgr, shown)
                self._drawn, self.encoded = (
                    (scene, as_jpeg(picture, JPEG_QUALITY)),
                    self.encoded + 1,
                )
            return self._drawn[1], time.monotonic() - offered_s

    def latest(self) -> tuple[Frame, list[Shown], float] | None:
        """The latest frame and its fruit, with their age in seconds."""
        self._asked_s = time.monotonic()
        scene = self._scene
        return scene and (scene[0], scene[1], self._asked_s - scene[2])

    def frames(self, for_s: float) -> Iterator[Frame]:
        """Some of the frames that come from now on."""
        until_s, last = time.monotonic() + for_s, self._scene
        while (now_s := time.monotonic()) < until_s:
            self._asked_s = now_s
            if self._scene and self._scene is not last:
                last = self._scene
                yield last[0]
            time.sleep(0.02)
