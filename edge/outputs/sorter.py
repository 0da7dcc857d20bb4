"""Hands each fruit's one command to the sorter, in the order of its lane."""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from edge.config import Gate, SorterConfig
from edge.health import Alarm, Health
from edge.recipes import Recipe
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


class Output(Protocol):
    def send(self, command: Command) -> None: ...

    def belt_moved(self, position: BeltPosition) -> None: ...

    def forget_belt(self) -> None:
        """The belt has moved unseen, so fruit on its way is no longer where it was placed."""


class Sorter:
    """A fruit that waits for the arbiter is ahead of those that it holds up, and due sooner."""

    def __init__(
        self, config: SorterConfig, grades: Sequence[str], outputs: Sequence[Output], health: Health
    ) -> None:
        self._config, self._grades, self._outputs, self._health = config, grades, outputs, health
        self._lock = threading.Lock()
        self._lanes: dict[int, deque[Place]] = defaultdict(deque)
        self._decided: dict[int, Command] = {}

    def expect(self, place: Place) -> None:
        with self._lock:
            self._lanes[place.lane].append(place)

    def send(self, place: Place, decision: Decision, lot: int, recipe: Recipe) -> None:
        """From any thread, once for each place that is expected."""
        command = self._command(place, decision, lot, recipe)
        with self._lock:
            self._decided[id(place)], lane = command, self._lanes[place.lane]
            while lane and (leading := self._decided.pop(id(lane[0]), None)):
                lane.popleft()
                for output in self._outputs:
                    output.send(leading)

    def belt_moved(self, position: BeltPosition) -> None:
        for output in self._outputs:
            output.belt_moved(position)

    def forget_belt(self) -> None:
        for output in self._outputs:
            output.forget_belt()

    def _command(self, place: Place, decision: Decision, lot: int, recipe: Recipe) -> Command:
        config, outlet = self._config, decision.outlet
        # A lot can be opened by a command that was given other settings.
        if why := config.cannot_reach(outlet, [place.lane]):
            fault = f"Fruit for '{outlet}', {why}, goes to recheck."
            remedy = "Change the recipe, or the sorter's settings."
            self._health.set("outlet", Alarm("sorter", fault, remedy), 10)
            outlet = RECHECK
        gate = config.gate_for(outlet, place.lane) or next(iter(config.gates_of(place.lane)), None)
        return Command(
            place,
            lot,
            outlet,
            self._grades.index(decision.counted_as) + 1,
            list(recipe.sizes).index(decision.size) + 1 if decision.size else 0,
            decision.diameter_mm,
            gate,
            place.travel + gate.distance_mm / config.view_mm if gate and config.view_mm else None,
        )
