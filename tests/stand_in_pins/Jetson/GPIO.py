"""Jetson.GPIO's calls, with its checks. Each level goes to the file $PINS_LOG."""

import os
import threading
import time

BOARD, OUT, IN, LOW, HIGH, RISING = 10, 0, 1, 0, 1, 31
_modes, _levels, _numbering = {}, {}, []


def _listed(pins):
    return pins if isinstance(pins, list | tuple) else [pins]


def setmode(mode):
    _numbering.append(mode)


def setup(channels, direction, initial=None):
    if not _numbering:
        raise RuntimeError("Please set pin numbering mode")
    _modes.update(dict.fromkeys(_listed(channels), direction))
    if direction == OUT:
        output(channels, initial)


def output(channels, value):
    for pin in _listed(channels):
        if _modes.get(pin) != OUT:
            raise RuntimeError("The GPIO channel has not been set up as an OUTPUT")
        _levels[pin] = value
        with open(os.environ["PINS_LOG"], "a") as log:
            print(time.monotonic(), pin, value, file=log)


def input(_channel):
    """It reads the pin in $PINS_WIRED_TO, or stays low."""
    return _levels.get(int(os.environ.get("PINS_WIRED_TO", 0)), LOW)


def cleanup():
    _modes.clear()


def add_event_detect(channel, edge, callback):
    """The pin then rises $PINS_PULSES_A_S times a second."""
    if _modes.get(channel) != IN or edge != RISING:
        raise RuntimeError("You must setup() the GPIO channel as an input first")

    def pulse():
        while channel in _modes:
            time.sleep(1 / float(os.environ["PINS_PULSES_A_S"]))
            callback(channel)

    threading.Thread(target=pulse, daemon=True).start()
