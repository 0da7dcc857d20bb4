"""The sorter's outputs at full size, with the starter's real models."""

import time

import numpy as np
import pytest

from examples import plc
from tests.belt_time import gate_errors_ms
from tests.conftest import free_port, until
from tests.plc import polling_plc
from tests.station import SMALL, network_camera, serving, with_stand_in_pins

pytestmark = pytest.mark.long

# Slower than this, 10 ms is under two pixels, which is as well as a box places a fruit.
CRAWL = 0.25


def test_a_modbus_client_gets_each_of_10000_graded_fruit_once_and_in_order(commands):
    # At this frame rate the simulator's reversal would be longer than the tracker remembers.
    belt = {"fruit": 10_000, "step_diameters": 0.9, "spacing_diameters": 2, "stops": False}
    port = free_port()
    settings = {"camera": SMALL | {"fps": 300}, "simulator": belt, "belt": {"lanes": 3, "views": 1}}
    with (
        serving(commands, sorter={"rehearse": True, "modbus_port": port}, **settings) as service,
        polling_plc(port) as taken,
    ):
        assert service.wait(3000) == 0
    numbers = {"recheck": 0, "good": 1, "medium": 2, "bad": 3}
    decided = [(one["id"], one["lane"], numbers[one["outlet"]]) for one in service.fruit]
    assert [(block.sequence, block.lane, block.outlet) for block in taken] == decided
    assert len(taken) == 10_000
    assert not any(block.status & plc.OVERRUN for block in taken)


def test_gates_act_within_10_ms_of_the_fruit():
    belts = [
        {"seed": 100 + number, "direction": direction, "step_diameters": step, "fruit": 60}
        for number, (direction, step) in enumerate(
            (direction, step)
            for direction in ("right", "left", "down")
            for step in (0.3, 0.5, 0.8, 1.2)
        )
    ]
    errors_ms, speeds, _ = np.abs(np.hstack([gate_errors_ms(**belt) for belt in belts]))
    moving = speeds >= CRAWL
    print(
        f"\n{len(errors_ms)} fruit: median {np.median(errors_ms):.1f} ms, {(errors_ms < 10).sum()} "
        f"within 10 ms; worst {errors_ms[moving].max():.1f} ms from a quarter of the top speed up, "
        f"and {errors_ms[~moving].round(1)} ms below that"
    )
    assert errors_ms[moving].max() < 10


def test_the_ready_pin_drops_within_2_s_of_each_camera_fault(commands):
    changes, held = with_stand_in_pins(commands), []
    faults = {
        "stall": lambda _: None,
        "black": np.zeros_like,
        "frozen": lambda picture: (held.append(picture), held[0])[1],
    }
    with network_camera() as camera, serving(commands, source=camera.url, sorter={"ready_pin": 11}):
        for name, spoil in faults.items():
            until(lambda: changes() and changes()[-1][2] == 1)
            time.sleep(3)
            camera.spoil, spoilt_s = spoil, time.monotonic()
            until(lambda: changes()[-1][2] == 0)
            camera.spoil, took_s = None, changes()[-1][0] - spoilt_s
            print(f"\n{name}: ready dropped after {took_s:.2f} s")
            assert 0 < took_s < 2
