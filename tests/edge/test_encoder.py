import time
from collections import Counter

import numpy as np
import pytest

from edge.belt.encoder import Encoder
from edge.belt.gauge import SILENT
from edge.belt.slip import DEAD, SLIPS
from edge.grading.grader import open_grader
from edge.outputs.gpio import count_pulses
from edge.settings.config import Config
from edge.settings.sorter import EncoderConfig
from examples import plc
from tests.belt_time import Plc, by_lane, frames_of, gate_errors_ms
from tests.conftest import free_port, until
from tests.line import Line
from tests.plc import polling_plc
from tests.stand_in_pins.Jetson import GPIO
from tests.station import serving

# The picture shows 12.44 fruit, so cups at 2.8 fruit are 180 mm apart.
CUPS = {"mm_a_count": 1, "counts_a_cup": 180, "highest": 1799}
IN_CUPS = {"cups": True, "spacing_diameters": 2.8}


def counted(encoder=CUPS, reads=lambda travel, _: travel, **simulator):
    config = Config(
        belt={"direction": "right", "lanes": 3},
        sorter={"view_mm": 800, "modbus_port": 5020, "encoder": encoder},
        simulator=IN_CUPS | {"fruit": 45} | simulator,
    )
    belt, frames = frames_of(config)
    writer = Plc(config, belt, reads)
    with open_grader(config) as grader:
        line = Line(grader, config, encoder=writer.encoder)
        for frame in frames:
            writer.scan_until(frame.time_s + 0.015)
            line.step(frame)
        line.finish()
    return belt, line


def true_cup(fruit):
    return int((640 - fruit.start_px) / 1280 * 800 // 180) % 10


@pytest.mark.parametrize(("step", "fruit"), [(0.3, 60), (0.04, 12)])
def test_every_gate_is_within_5_ms_or_2_mm_at_a_crawl_and_while_braking(step, fruit):
    encoder = {"mm_a_count": 0.5, "highest": 999}
    errors_ms, _, errors_mm = gate_errors_ms(encoder, fruit=fruit, step_diameters=step)

    assert ((np.abs(errors_ms) <= 5) | (np.abs(errors_mm) <= 2)).all()


@pytest.mark.parametrize("encoder", [CUPS, {"mm_a_count": 180, "counts_a_cup": 1, "highest": 9}])
def test_each_fruit_has_its_cup_through_wrap_around_and_a_reversal(encoder):
    belt, line = counted(encoder)

    pairs = [(true, one) for true, one in by_lane(belt, line.decided) if true.start_px < 0]
    assert [one.decision.cup for _, one in pairs] == [true_cup(true) for true, _ in pairs]
    assert line.alarms == set()


def test_two_fruit_in_a_cup_go_to_recheck():
    belt, line = counted(doubled_cups=0.2, grade="good", stops=False)

    filled = Counter((one.lane, (640 - one.start_px) // 288) for one in belt.fruit)
    for true, one in by_lane(belt, line.decided):
        is_doubled = filled[true.lane, (640 - true.start_px) // 288] > 1
        assert ("doubled" in one.decision.doubts) == is_doubled
        assert not is_doubled or one.decision.outlet == "recheck"
    assert max(filled.values()) == 2


@pytest.mark.parametrize(
    ("reads", "alarm"),
    [
        (lambda travel, _: 0.88 * travel, SLIPS),
        (lambda travel, _: min(travel, 1), DEAD),
        (lambda travel, time_s: travel if time_s < 1.5 else None, SILENT),
    ],
)
def test_a_faulty_encoder_raises_an_alarm_and_passes_nothing(reads, alarm):
    belt, line = counted(reads=reads, grade="good", stops=False)

    assert alarm in line.alarms
    assert len(line.decided) == len(belt.fruit)
    assert {one.decision.outlet for one in line.decided[-15:]} == {"recheck"}


def test_pulses_on_a_pin_are_counted(monkeypatch):
    monkeypatch.setenv("PINS_PULSES_A_S", "200")
    config = EncoderConfig(mm_a_count=2, pin=15, reverse_pin=16)
    encoder = Encoder(config, view_mm=100)
    GPIO.setmode(GPIO.BOARD)

    count_pulses(GPIO, config, encoder.note_pulse)
    try:
        until(lambda: encoder.position(time.monotonic()).travel > 1)
    finally:
        GPIO.cleanup()

    assert not encoder.is_silent(time.monotonic() + 60)


def test_the_example_plc_passes_the_count_on_and_gets_each_fruits_cup(commands):
    port = free_port()
    sorter = {"rehearse": True, "modbus_port": port, "view_mm": 800, "encoder": CUPS}
    settings = {
        "belt": {"direction": "right", "lanes": 3},
        "sorter": sorter | {"gates": [{"outlets": "bad", "distance_mm": 900}]},
        "simulator": IN_CUPS | {"fruit": 20_000, "stops": False, "step_diameters": 0.2},
    }
    with serving(commands, **settings) as service, polling_plc(port) as taken:
        until(lambda: service.health() and sum(bool(b.status & plc.COUNTED) for b in taken) > 15)
        service.stop()

    with_cups = [block for block in taken if block.status & plc.COUNTED]
    assert [block.cup for block in with_cups] == [block.at_count // 180 for block in with_cups]
    assert {(block.count_at_gate - block.at_count) % 1800 for block in with_cups} == {900}
    recorded = Counter(one["cup"] for one in service.fruit)
    assert Counter(block.cup for block in with_cups) <= recorded


def test_a_late_picture_gets_the_count_of_its_exposure():
    encoder = Encoder(EncoderConfig(mm_a_count=1, picture_lag_ms=30), view_mm=1000)
    for count in range(0, 505, 5):
        encoder.note_count(count, count / 1000)

    assert encoder.position(0.5).travel == pytest.approx(0.47, abs=0.001)
