"""Ejector pulses, the ready output and an encoder's pulses, on a Jetson's 40-pin header."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from edge.errors import SorterError
from edge.outputs.gates import GateTimer
from edge.outputs.sorter import Command
from edge.settings.sorter import EncoderConfig, Gate, SorterConfig
from edge.system.health import Alarm, Health
from edge.types import BeltPosition

log = logging.getLogger(__name__)

READY_EVERY_S = 0.05
SETTLE_S = 0.2


@contextmanager
def open_pins(outputs: Sequence[int]) -> Iterator[Any]:
    """Jetson.GPIO, with these pins low at the start and at the end."""
    try:
        gpio = import_module("Jetson.GPIO")
        gpio.setmode(gpio.BOARD)
        gpio.setup(list(outputs), gpio.OUT, initial=gpio.LOW)
    except Exception as error:  # noqa: BLE001 - it raises a bare Exception on an unknown board
        raise SorterError(
            f"Cannot use the pins {', '.join(map(str, outputs))}: {error} They need a Jetson, pip "
            "install '.[jetson]', and this user in the group gpio."
        ) from None
    try:
        yield gpio
    finally:
        gpio.output(list(outputs), gpio.LOW)
        gpio.cleanup()


def count_pulses(gpio: Any, config: EncoderConfig, note: Callable[[bool], None]) -> None:
    """Until the pins are closed, `note` is told of each pulse whether the belt runs backwards."""
    gpio.setup([pin for pin in (config.pin, config.reverse_pin) if pin], gpio.IN)
    gpio.add_event_detect(
        config.pin,
        gpio.RISING,
        callback=lambda _: note(bool(config.reverse_pin and gpio.input(config.reverse_pin))),
    )


def pin_reaches(output: int, read_at: int) -> bool:
    """JetPack 6 takes a write to a pin that is not set up as GPIO, and drives nothing."""
    with open_pins([output]) as gpio:
        gpio.setup(read_at, gpio.IN)
        for level in (gpio.HIGH, gpio.LOW):
            gpio.output(output, level)
            time.sleep(SETTLE_S)
            if gpio.input(read_at) != level:
                return False
    return True


class Ejectors:
    """One thread drives every pin, so that the ready output drops if the pulses stop."""

    def __init__(self, config: SorterConfig, gpio: Any, health: Health) -> None:
        self._config, self._gpio, self._health = config, gpio, health
        self._timer, self._changed, self._closed = GateTimer(health), threading.Condition(), False
        self._high_until_s: dict[int, float] = {}
        self._high: set[int] = set()
        self._thread = threading.Thread(target=self._drive, name="ejectors")

    def __enter__(self) -> Ejectors:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def send(self, command: Command) -> None:
        with self._changed:
            self._timer.send(command)
            self._changed.notify()

    def belt_moved(self, position: BeltPosition) -> None:
        with self._changed:
            self._timer.position = position
            self._changed.notify()

    def pulse(self, gate: Gate) -> None:
        with self._changed:
            self._begin_pulse(gate, time.monotonic())
            self._changed.notify()

    def _begin_pulse(self, gate: Gate, now_s: float) -> None:
        if gate.pin:
            self._high_until_s[gate.pin] = now_s + gate.pulse_ms / 1000

    @property
    def pulses_due(self) -> int:
        with self._changed:
            return self._timer.pulses_due + len(self._high - {self._config.ready_pin})

    def _drive(self) -> None:
        try:
            with self._changed:
                while not self._closed:
                    self._changed.wait(min(READY_EVERY_S, self._set_pins()))
        except Exception as error:
            log.exception("Driving the pins failed.")
            fault = f"The ejectors have failed: {error}."
            self._health.set("pins", Alarm("sorter", fault, "Restart the grader.", stops=True))
        finally:
            # One by one, the ready pin first: another may be what failed.
            for pin in self._config.pins:
                self._gpio.output(pin, self._gpio.LOW)

    def _set_pins(self) -> float:
        """Returns the seconds until the next change."""
        now_s, position = time.monotonic(), self._timer.position
        belt_s = position.frame_time_s(now_s) if position else 0
        for gate in self._timer.fire(belt_s):
            self._begin_pulse(gate, now_s)
        pulsing = {pin: until_s for pin, until_s in self._high_until_s.items() if until_s > now_s}
        high = set(pulsing)
        if self._config.ready_pin and self._health.ready:
            high.add(self._config.ready_pin)
        for pin in high ^ self._high:
            self._gpio.output(pin, self._gpio.HIGH if pin in high else self._gpio.LOW)
        self._high, next_s = high, self._timer.next_s() - belt_s
        return min(
            next_s if next_s > 0 else math.inf, min(pulsing.values(), default=math.inf) - now_s
        )
