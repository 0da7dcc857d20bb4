"""Tells systemd how the service is doing (see sd_notify(3)). Without systemd it says nothing."""

from __future__ import annotations

import faulthandler
import logging
import math
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from edge.errors import EdgeError

log = logging.getLogger(__name__)

STATUS_EVERY_S = 5
PINGS_PER_TIMEOUT = 4
SEND_TIMEOUT_S = 1


class Supervisor:
    def __init__(
        self,
        environment: Mapping[str, str] = os.environ,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        address = environment.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._watchdog_s = _watchdog_s(environment)
        self._every_s = min(STATUS_EVERY_S, self._watchdog_s / PINGS_PER_TIMEOUT)
        self._clock = clock
        self._due_s = -math.inf
        self._ready = self._unreachable = False

    def __enter__(self) -> Supervisor:
        return self

    def __exit__(self, _: object, fault: BaseException | None, __: object) -> None:
        self._cancel_deadline()
        if isinstance(fault, EdgeError | OSError):
            self.status(f"Failed: {fault}")

    def status(self, text: str) -> None:
        self._send(text)

    def expect_progress_within(self, timeout_s: float) -> None:
        """Ends the process, with its stack in the log, if it is not ready in time.

        systemd's watchdog starts only with readiness, and a camera can hang as it opens.
        """
        if self._watchdog_s < math.inf:
            faulthandler.dump_traceback_later(timeout_s, exit=True)

    def progress(self, describe: Callable[[], str]) -> None:
        """To be called for each graded frame, by the thread that graded it."""
        now_s = self._clock()
        if now_s < self._due_s:
            return
        fields = [] if self._ready else ["READY=1"]
        if self._watchdog_s < math.inf:
            fields.append("WATCHDOG=1")
        self._due_s = now_s + self._every_s
        if self._send(describe(), *fields) and not self._ready:
            self._cancel_deadline()
            self._ready = True

    def stopping(self) -> None:
        self._send("Stopping", "STOPPING=1")

    def _cancel_deadline(self) -> None:
        if self._watchdog_s < math.inf:
            faulthandler.cancel_dump_traceback_later()

    def _send(self, status: str, *fields: str) -> bool:
        if not self._address:
            return False
        # A line break in a source's name would start a field of its own.
        message = "\n".join([*fields, f"STATUS={' '.join(status.split())}"])
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.settimeout(SEND_TIMEOUT_S)
                sender.sendto(message.encode(errors="replace"), self._address)
        except OSError as error:
            if not self._unreachable:
                log.warning("Cannot reach systemd: %s. Check NOTIFY_SOCKET.", error)
            self._unreachable = True
        else:
            self._unreachable = False
        return not self._unreachable


def _watchdog_s(environment: Mapping[str, str]) -> float:
    """How long systemd waits for a ping from this process."""
    microseconds = environment.get("WATCHDOG_USEC", "")
    ours = environment.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    if environment.get("NOTIFY_SOCKET") and ours and microseconds.isdecimal():
        return int(microseconds) / 1e6 or math.inf
    return math.inf


class Abandoned(BaseException):
    """A stop was asked for before there was anything to finish."""


@contextmanager
def abandoned_on_signal(stop: threading.Event) -> Iterator[None]:
    """Raises Abandoned on SIGINT or SIGTERM, in work too long to wait for. Main thread only."""

    def abandon(*_: object) -> None:
        # A second signal must not cut short the clean-up after the first.
        if not stop.is_set():
            stop.set()
            raise Abandoned

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        for number in handlers:
            signal.signal(number, abandon)
        if stop.is_set():
            raise Abandoned
        yield
        # Also where a library has swallowed the exception.
        if stop.is_set():
            raise Abandoned
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
