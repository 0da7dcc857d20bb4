"""Hands each fruit's one command to the sorter, in the order of its lane."""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from edge.recipes import Recipe
from edge.settings.sorter import Gate, SorterConfig
from edge.system.health import Alarm, Health
from edge.types import RECHECK, BeltPosition, Decision, Place


@dataclass(frozen=True)
class Command:
    place: Place
    lot: int
    outlet: str
    # Counted from 1, in the order of the bundle and of the recipe. 0: none.
    grade_number: int
    size_number: int
    diameter_mm: float | None
    # Its outlet's gate or, for fruit that passes them all, the first in its lane.
    gate: Gate | None
    # The belt's travel when the fruit's middle is at that gate.
    gate_travel: float | None
    # An earlier run has sent it. A PLC still has it, but the pins' timer has not.
    repeated: bool = False
    count: int | None = None
    cup: int | None = None


class Output(Protocol):
    def send(self, command: Command) -> None: ...

    def belt_moved(self, position: BeltPosition) -> None: ...

    @property
    def pulses_due(self) -> int: ...


class Sorter:
    """A fruit that waits for the arbiter is ahead of those that it holds up, and due sooner."""

    def __init__(
        self,
        config: SorterConfig,
        grades: Sequence[str],
        outputs: Sequence[Output],
        health: Health,
        pulse: Callable[[Gate], None] = lambda _: None,
    ) -> None:
        # Fires a gate's ejector at once, to try it.
        self.pulse = pulse
        self._config, self._grades, self._outputs, self._health = config, grades, outputs, health
        self._lock = threading.Lock()
        self._lanes: dict[int, deque[Place]] = defaultdict(deque)
        self._decided: dict[int, Command] = {}

    @property
    def pulses_due(self) -> int:
        """Those that have yet to be given, or to end."""
        return sum(output.pulses_due for output in self._outputs)

    def expect(self, place: Place) -> None:
        with self._lock:
            self._lanes[place.lane].append(place)

    def send(self, place: Place, decision: Decision, lot: int, recipe: Recipe) -> Decision:
        """Sends an expected fruit's command, from any thread. Returns what the sorter was told."""
        decision = self._within_reach(decision, place.lane)
        command = Command(
            place,
            lot,
            decision.outlet,
            self._grades.index(decision.counted_as) + 1,
            list(recipe.sizes).index(decision.size) + 1 if decision.size else 0,
            decision.diameter_mm,
            *self._gate(place, decision.outlet),
            count=decision.count,
            cup=decision.cup,
        )
        with self._lock:
            self._decided[id(place)], lane = command, self._lanes[place.lane]
            while lane and (leading := self._decided.pop(id(lane[0]), None)):
                lane.popleft()
                for output in self._outputs:
                    output.send(leading)
        return decision

    def resend(self, place: Place, outlet: str, from_travel: float) -> None:
        """Times the gate for a fruit that an earlier run decided, unless it had passed by then."""
        gate, gate_travel = self._gate(place, outlet)
        if gate_travel is not None and gate_travel > from_travel:
            for output in self._outputs:
                output.send(Command(place, 0, outlet, 0, 0, None, gate, gate_travel, repeated=True))

    def belt_moved(self, position: BeltPosition) -> None:
        for output in self._outputs:
            output.belt_moved(position)

    def _within_reach(self, decision: Decision, lane: int) -> Decision:
        """A lot can be opened by a command that was given other settings."""
        if decision.outlet == RECHECK or not (
            why := self._config.cannot_reach(decision.outlet, [lane])
        ):
            return decision
        fault = f"Fruit for '{decision.outlet}', {why}, goes to recheck."
        remedy = "Change the recipe, or the sorter's settings."
        self._health.set("outlet", Alarm("sorter", fault, remedy), 10)
        return replace(
            decision, outlet=RECHECK, packed_class=None, doubts=(*decision.doubts, "no_outlet")
        )

    def _gate(self, place: Place, outlet: str) -> tuple[Gate | None, float | None]:
        config = self._config
        gate = config.gate_for(outlet, place.lane) or next(iter(config.gates_of(place.lane)), None)
        return (
            gate,
            place.travel + gate.distance_mm / config.view_mm if gate and config.view_mm else None,
        )
