"""When each ejector has to fire. Fruit is followed by the belt's travel, and not by a timer."""

from __future__ import annotations

import math
from dataclasses import dataclass

from edge.outputs.sorter import Command
from edge.settings.sorter import Gate
from edge.system.health import Alarm, Health
from edge.types import BeltPosition, Place

MAX_ON_THEIR_WAY = 10_000
# Longer after the last picture, the belt's place is a guess.
BLIND_AFTER_S = 0.5
MISSED_HOLD_S = 3
MISSED = Alarm(
    "sorter",
    "Fruit has passed its gate unsorted.",
    "Check the last fruit by hand. If it recurs, slow the belt or move the gate further off.",
    stops=True,
)


@dataclass(frozen=True)
class _Shot:
    gate: Gate
    travel: float
    place: Place


class GateTimer:
    """Times are on the frames' clock. It is for one thread at a time."""

    def __init__(self, health: Health) -> None:
        self._health = health
        self._shots: list[_Shot] = []
        self.position: BeltPosition | None = None

    def send(self, command: Command) -> None:
        gate = command.gate
        if not gate or command.gate_travel is None or command.outlet not in gate.outlets:
            return
        if len(self._shots) >= MAX_ON_THEIR_WAY:
            self._miss(1)
            return
        self._shots.append(_Shot(gate, command.gate_travel, command.place))

    @property
    def pulses_due(self) -> int:
        return sum(shot.gate.pin is not None for shot in self._shots)

    def next_s(self) -> float:
        """When a gate is due, as far as the last picture tells."""
        if not (position := self.position):
            return math.inf
        due_s = min((_due_s(shot, position) for shot in self._shots), default=math.inf)
        return due_s if due_s < position.time_s + BLIND_AFTER_S else math.inf

    def fire(self, now_s: float) -> list[Gate]:
        """The gates to open now. One that is too late stays shut: it would hit the next fruit."""
        if not (position := self.position) or now_s > position.time_s + BLIND_AFTER_S:
            return []
        due = [shot for shot in self._shots if _due_s(shot, position) <= now_s]
        self._shots = [shot for shot in self._shots if _due_s(shot, position) > now_s]
        gates = [
            shot.gate
            for shot in due
            if shot.place.epoch == position.epoch
            and position.travel_at(now_s + shot.gate.lead_ms / 1000)
            < shot.travel + shot.place.diameter / 2
        ]
        self._miss(len(due) - len(gates))
        return gates

    def _miss(self, count: int) -> None:
        if count:
            self._health.lose("gate_commands", count)
            self._health.set("missed", MISSED, MISSED_HOLD_S)


def _due_s(shot: _Shot, position: BeltPosition) -> float:
    """One that was placed before the belt was lost is due at once, to be counted as missed."""
    if shot.place.epoch != position.epoch:
        return -math.inf
    return position.reaches_s(shot.travel) - shot.gate.lead_ms / 1000
