"""The overlay's window, in a process of its own.

Qt aborts the whole process when a display is missing or goes away, and grading has to go on.
"""

from __future__ import annotations

import logging
import multiprocessing
import os
import queue
import signal
import sys
import threading

import cv2

from edge.types import Picture

log = logging.getLogger(__name__)

TITLE = "edge-grade (Q stops grading)"
QUIT_KEYS = (ord("q"), ord("Q"), 27)
ASKED_TO_STOP = 42


def has_screen() -> bool:
    return sys.platform != "linux" or bool(
        os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    )


def _show(pictures: multiprocessing.Queue[Picture]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Qt's complaints are of no use to an operator; the service says that the window is gone.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    cv2.namedWindow(TITLE, cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)
    service, sized = multiprocessing.parent_process(), False
    while service and service.is_alive():
        try:
            picture = pictures.get(timeout=0.05)
            cv2.imshow(TITLE, picture)
            if not sized:
                zoom = min(1, 900 / len(picture))
                cv2.resizeWindow(TITLE, int(picture.shape[1] * zoom), int(len(picture) * zoom))
                sized = True
        except queue.Empty:
            pass
        if cv2.waitKey(1) in QUIT_KEYS:
            sys.exit(ASKED_TO_STOP)
        # Qt reports a closed window as 0; GTK cannot tell, and reports -1 throughout.
        if sized and cv2.getWindowProperty(TITLE, cv2.WND_PROP_VISIBLE) == 0:
            return


class Window:
    def __init__(self, stop: threading.Event) -> None:
        processes = multiprocessing.get_context("spawn")
        self._stop, self._gone = stop, False
        self._pictures: multiprocessing.Queue[Picture] = processes.Queue(maxsize=1)
        self._pictures.cancel_join_thread()
        self._process = processes.Process(target=_show, args=(self._pictures,), daemon=True)
        self._process.start()

    def wants_picture(self) -> bool:
        """False while it is busy with the last one, so that a slow screen holds nothing up."""
        if not self._gone and not self._process.is_alive():
            self._gone = True
            if self._process.exitcode == ASKED_TO_STOP:
                self._stop.set()
            else:
                log.warning(
                    "The window was closed or cannot open. Grading goes on; Ctrl+C stops it."
                )
        return not self._gone and not self._pictures.full()

    def show(self, picture_bgr: Picture) -> None:
        self._pictures.put_nowait(picture_bgr)

    def close(self) -> None:
        self._process.kill()
        self._process.join()
