"""What is wrong just now, and whether a sorter may rely on the grader. For any thread."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

log = logging.getLogger(__name__)

STALLED_AFTER_S = 1.5

Subject = Literal["camera", "belt", "sorter", "disk", "link", "clock", "lot"]
# What each bounded queue has had to give up.
Loss = Literal["frames", "records", "pictures", "arbiter_cases", "modbus_results", "gate_commands"]


@dataclass(frozen=True)
class Alarm:
    subject: Subject
    fault: str
    remedy: str
    # Fruit may now pass unseen or unsorted, so the ready bit drops.
    stops: bool = False

    def __str__(self) -> str:
        return f"{self.fault} {self.remedy}"


STALLED = Alarm(
    "camera", "No picture is being graded.", "If this lasts, restart the grader.", stops=True
)


class Health:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._standing: dict[str, tuple[Alarm, float]] = {}
        self._graded_s = -math.inf
        self.frames_graded = 0
        self.losses: dict[Loss, int] = dict.fromkeys(get_args(Loss), 0)

    def set(self, name: str, alarm: Alarm | None, for_s: float = math.inf) -> None:
        """Raises or clears the alarm of this name. Only a change is logged."""
        with self._lock:
            before, until_s = self._standing.pop(name, (None, 0))
            before = before if self._clock() < until_s else None
            if alarm:
                self._standing[name] = alarm, self._clock() + for_s
        if alarm and alarm != before:
            log.warning("ALARM: %s", alarm)
        elif before and not alarm:
            log.info("Cleared: %s", before.fault)

    def lose(self, what: Loss, count: int = 1) -> None:
        with self._lock:
            self.losses[what] += count

    def note_frame(self) -> None:
        self.frames_graded += 1
        self._graded_s = self._clock()

    def note_end(self) -> None:
        self._graded_s = -math.inf

    def alarms(self) -> list[Alarm]:
        """The gravest first. A loop that hangs cannot say so itself, so its silence is one."""
        with self._lock:
            now_s, standing = self._clock(), sorted(self._standing.items())
        alarms = [alarm for _, (alarm, until_s) in standing if now_s < until_s]
        explained = any(alarm.stops and alarm.subject == "camera" for alarm in alarms)
        if now_s - self._graded_s > STALLED_AFTER_S and not explained:
            alarms.insert(0, STALLED)
        return sorted(alarms, key=lambda alarm: not alarm.stops)

    @property
    def ready(self) -> bool:
        return not any(alarm.stops for alarm in self.alarms())
