"""The Modbus register map of docs/sorter.md. Each value is one register: no byte order."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from edge.outputs.sorter import Command
from edge.settings.sorter import SorterConfig
from edge.system.health import Alarm, Health
from edge.types import BeltPosition

# The PLC writes these three. Those before and after them are for it to read.
ACKNOWLEDGE, CLEAR_OVERRUN, COUNT = 14, 15, 16
AFTER_WRITTEN, REGISTERS = 17, 21
READY, VALID, OVERRUN, REHEARSAL, PAST_GATE, COUNTED = (1 << bit for bit in range(6))
UNKNOWN = 0xFFFF
MAX_WAITING = 1024
UNHEARD_AFTER_S = 2

UNHEARD = Alarm("sorter", "The PLC is not asking for results.", "Check the PLC and its cable.")
# A result that is taken within this time of its decision was not waited for.
PROMPT_S = 0.2
OVERDUE = Alarm(
    "sorter",
    "The PLC has not taken results in time, so fruit passes unsorted.",
    "Check the PLC, its cable, and that it acknowledges each result.",
    stops=True,
)
TWO_PLCS = Alarm(
    "sorter",
    "Two PLCs are taking the same results.",
    "Let only one acknowledge them.",
    stops=True,
)
ALARM_HOLD_S = 3
OVERRAN = Alarm(
    "sorter",
    "The PLC fell behind, and results were dropped.",
    "Clear the belt, and reset the overrun at the PLC.",
    stops=True,
)


class Counter(Protocol):
    """Whatever takes an encoder's news."""

    def note_count(self, count: int) -> None: ...

    def note_pulse(self, backwards: bool) -> None: ...


@dataclass
class _Result:
    sequence: int
    command: Command
    decided_s: float
    overdue: bool = False


def _register(value: float) -> int:
    return round(min(max(value, 0), UNKNOWN - 1))


class Registers:
    """Shows the oldest result until the PLC acknowledges it by its number. For any thread."""

    # The PLC times its own.
    pulses_due = 0

    def __init__(
        self,
        config: SorterConfig,
        health: Health,
        run: int,
        *,
        rehearsal: bool,
        encoder: Counter | None = None,
        simulated_count: Callable[[], int] | None = None,
    ) -> None:
        self._encoder, self._simulated_count = encoder, simulated_count
        self._config, self._health, self._run, self._rehearsal = config, health, run, rehearsal
        self._lock = threading.Lock()
        self._waiting: deque[_Result] = deque(maxlen=MAX_WAITING)
        self._sequence, self._overrun = 0, False
        self._taken: int | None = None
        self._position: BeltPosition | None = None
        self._read_s = time.monotonic()

    def send(self, command: Command) -> None:
        if command.repeated:
            return
        with self._lock:
            if len(self._waiting) == MAX_WAITING:
                self._overrun = True
                self._health.lose("modbus_results", not self._waiting[0].overdue)
                self._health.set("overrun", OVERRAN)
            # 0 stands for no result.
            self._sequence = self._sequence % 0xFFFF + 1
            self._waiting.append(_Result(self._sequence, command, time.monotonic()))

    def belt_moved(self, position: BeltPosition) -> None:
        self._position = position
        unheard = time.monotonic() - self._read_s > UNHEARD_AFTER_S
        self._health.set("plc", UNHEARD if unheard else None)
        with self._lock:
            for result in (result for result in self._waiting if not result.overdue):
                result.overdue = self._is_overdue(result)
                self._health.lose("modbus_results", result.overdue)
            if any(result.overdue for result in self._waiting):
                self._health.set("overdue", OVERDUE, ALARM_HOLD_S)

    def _is_overdue(self, result: _Result) -> bool:
        """Whether its fruit is past the gate or, where none is known, it has waited too long."""
        waited_s = (now_s := time.monotonic()) - result.decided_s
        _, distance_mm, past = self._way_to_gate(result.command, now_s)
        return (
            waited_s > UNHEARD_AFTER_S if distance_mm == UNKNOWN else past and waited_s > PROMPT_S
        )

    def read(self) -> list[int]:
        self._read_s = now_s = time.monotonic()
        with self._lock:
            result, waiting = next(iter(self._waiting), None), len(self._waiting)
            status = OVERRUN * self._overrun | REHEARSAL * self._rehearsal
        status |= READY * self._health.ready
        station = [self._health.frames_graded % 0x10000, self._run % 0x10000, waiting]
        simulated_count = self._simulated_count() if self._simulated_count else 0
        if not result:
            return [status, *station, *[0] * (REGISTERS - 5), simulated_count]
        command = result.command
        time_ms, distance_mm, past = self._way_to_gate(command, now_s)
        return [
            status | VALID | PAST_GATE * past | COUNTED * (command.count is not None),
            *station,
            result.sequence,
            command.place.lane,
            command.grade_number,
            _register((command.diameter_mm or 0) * 10),
            command.size_number,
            self._config.outlets.get(command.outlet, 0),
            time_ms,
            distance_mm,
            _register((now_s - result.decided_s) * 1000),
            command.lot % 0x10000,
            *[0] * (AFTER_WRITTEN - ACKNOWLEDGE),
            command.count or 0,
            command.cup or 0,
            self._count_at_gate(command),
            simulated_count,
        ]

    def _count_at_gate(self, command: Command) -> int:
        encoder = self._config.encoder
        if command.count is None or not (command.gate and encoder.mm_a_count):
            return 0
        return encoder.wrapped(command.count + 0.5 + command.gate.distance_mm / encoder.mm_a_count)

    def write(self, address: int, value: int, clients: int = 1) -> None:
        """A repeated acknowledgement does nothing, so a PLC's retry cannot skip a fruit."""
        if address == COUNT and self._encoder and not self._config.encoder.pin:
            self._encoder.note_count(value)
            return
        with self._lock:
            if address == ACKNOWLEDGE and self._waiting and self._waiting[0].sequence == value:
                self._taken = self._waiting.popleft().sequence
            elif address == ACKNOWLEDGE and clients > 1 and value == self._taken:
                self._health.set("two plcs", TWO_PLCS, 5 * ALARM_HOLD_S)
            elif address == CLEAR_OVERRUN and value:
                self._overrun = False
                self._health.set("overrun", None)

    def wait_until_taken(self) -> None:
        """Waits, at the end of a run, for a PLC that is still asking to take the last results."""
        until_s = time.monotonic() + UNHEARD_AFTER_S
        while self._waiting and time.monotonic() < min(until_s, self._read_s + UNHEARD_AFTER_S):
            time.sleep(0.01)

    def _way_to_gate(self, command: Command, monotonic_s: float) -> tuple[int, int, bool]:
        position, view_mm = self._position, self._config.view_mm
        if not (position and view_mm and command.gate) or command.gate_travel is None:
            return UNKNOWN, UNKNOWN, False
        if command.place.epoch != position.epoch:
            return UNKNOWN, UNKNOWN, False
        acts_s = position.frame_time_s(monotonic_s) + command.gate.lead_ms / 1000
        way = command.gate_travel - position.travel_at(acts_s)
        # At the present speed: over seconds, a moment's acceleration says little.
        time_s = way / position.speed if position.speed > 0 else math.inf
        time_ms = UNKNOWN if way > 0 and time_s * 1000 >= UNKNOWN else _register(time_s * 1000)
        return time_ms if way > 0 else 0, _register(way * view_mm), way < 0
