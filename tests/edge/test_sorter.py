from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from pymodbus.client import ModbusTcpClient

from edge.decision.judge import Judge
from edge.errors import ConfigError
from edge.lots.active import refuse_unusable
from edge.outputs import registers
from edge.outputs.gates import GateTimer
from edge.outputs.sorter import Sorter
from edge.outputs.wiring import open_sorter
from edge.recipes import Recipe, load_recipe
from edge.settings.config import Config, load_config
from edge.settings.sorter import SorterConfig
from edge.system.health import Alarm, Health
from edge.types import BeltPosition, Place
from examples import plc
from tests.belt_time import gate_errors_ms
from tests.conftest import REPOSITORY, free_port, until
from tests.factories import GRADES, evidence, manifest
from tests.plc import polling_plc
from tests.station import network_camera, serving, with_stand_in_pins

GOOD = Judge(manifest(), Config()).decide([evidence()])
BAD = replace(GOOD, outlet="bad", counted_as="bad", measures={"diameter_mm": 71.4}, size="large")
RECIPE = Recipe(name="any", sizes={"small": (0, 70), "large": (70, 99)})
GATES = {"view_mm": 1000, "gates": [{"outlets": "bad", "distance_mm": 800, "lead_ms": 50}]}
EJECTORS = {
    "view_mm": 900,
    "ready_pin": 11,
    "gates": [{"outlets": ["medium", "bad", "recheck"], "distance_mm": 700, "pin": 7}],
}


def send(sorter, decision=GOOD, lane=1, travel=0, lot=1):
    sorter.expect(place := Place(lane, travel, 0.08))
    return sorter.send(place, decision, lot, RECIPE)


@contextmanager
def modbus(health=None, **settings):
    config = SorterConfig(modbus_port=free_port(), **settings)
    with (
        ModbusTcpClient("127.0.0.1", port=config.modbus_port) as client,
        open_sorter(config, GRADES, health or Health(), 7, live=True) as sorter,
    ):
        yield sorter, client, config.modbus_port


def read(client):
    return next(plc.scans(client))


def test_a_client_gets_each_of_10000_fruit_once_and_in_order():
    with modbus() as (sorter, _, port), polling_plc(port) as taken:
        for number in range(10_000):
            until(lambda sent=number: sent - len(taken) < registers.MAX_WAITING - 1)
            send(sorter, lane=number % 3 + 1, lot=number)
        until(lambda: len(taken) == 10_000)
    assert [(b.sequence, b.lane, b.lot) for b in taken] == [
        (n + 1, n % 3 + 1, n) for n in range(10_000)
    ]
    assert not any(block.status & plc.OVERRUN for block in taken)


def test_a_client_that_falls_behind_sees_the_overrun_until_it_clears_it():
    health = Health(lambda: 0)
    health.note_frame()
    with modbus(health) as (sorter, client, _):
        for _ in range(registers.MAX_WAITING + 5):
            send(sorter)
        block = read(client)
        assert (block.sequence, block.status & (plc.OVERRUN | plc.READY)) == (6, plc.OVERRUN)
        assert health.losses["modbus_results"] == 5
        client.write_register(plc.CLEAR_OVERRUN, 1)
        assert read(client).status & (plc.OVERRUN | plc.READY) == plc.READY


def test_one_read_holds_a_whole_result_and_a_repeated_acknowledgement_skips_none():
    with modbus(**GATES) as (sorter, client, _):
        assert read(client)[3:] == (0,) * 18
        sorter.belt_moved(BeltPosition(0, registers.time.monotonic(), 0.3, 0, 0))
        for decision in (BAD, GOOD):
            send(sorter, decision, lane=2, lot=5)
        assert read(client)[2:12] == (7, 2, 1, 2, 3, 714, 2, 3, registers.UNKNOWN, 500)
        for _ in range(2):
            client.write_register(plc.ACKNOWLEDGE, 1)
        assert (read(client).sequence, read(client).outlet) == (2, 1)
        both = client.readwrite_registers(
            read_address=0, read_count=14, write_address=plc.ACKNOWLEDGE, values=[2]
        )
        assert not both.registers[0] & plc.VALID
        assert client.write_register(0, 1).isError()


def test_the_time_to_the_gate_counts_down_and_allows_for_the_gate_s_lead(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now_s)
    monkeypatch.setattr(registers, "time", clock)
    config, now_s = SorterConfig(modbus_port=1, **GATES), 100.0
    held = registers.Registers(config, Health(), 1, rehearsal=False)
    sorter = Sorter(config, GRADES, [held], Health())
    sorter.belt_moved(BeltPosition(5, 100, 0.3, 0.5, 0))
    send(sorter, BAD)
    seen = []
    for now_s in (100, 100.5, 101):  # noqa: B007
        block = plc.Block(*held.read())
        seen.append((block.to_gate_ms, bool(block.status & plc.PAST_GATE)))
    assert seen == [(950, False), (450, False), (0, True)]


@pytest.mark.parametrize(("gates", "taken_within_s"), [(GATES, 0.95), ({}, 2)])
def test_a_result_that_is_not_taken_in_time_drops_ready_and_is_counted_once(
    monkeypatch, gates, taken_within_s
):
    monkeypatch.setattr(registers, "time", SimpleNamespace(monotonic=lambda: now_s))
    config, health, now_s = SorterConfig(modbus_port=1, **gates), Health(lambda: now_s), 0.0
    held = registers.Registers(config, health, 1, rehearsal=False)
    send(Sorter(config, GRADES, [held], health), BAD)
    for now_s in np.arange(0.01, 9, 0.1):
        health.note_frame()
        held.belt_moved(BeltPosition(now_s, now_s, 0.3 + now_s / 2, 0.5, 0))
        assert bool(held.read()[0] & plc.READY) == (now_s < taken_within_s)
    assert health.losses["modbus_results"] == 1
    held.write(plc.ACKNOWLEDGE, 1)
    now_s += registers.ALARM_HOLD_S
    health.note_frame()
    assert health.ready


def test_two_plcs_that_take_one_result_raise_an_alarm():
    health = Health()
    with (
        modbus(health) as (sorter, _, port),
        ModbusTcpClient("127.0.0.1", port=port) as first,
        ModbusTcpClient("127.0.0.1", port=port) as second,
    ):
        send(sorter)
        for client, sequence in [(one, read(one).sequence) for one in (first, second)]:
            assert "Two PLCs" not in str(health.alarms())
            client.write_register(plc.ACKNOWLEDGE, sequence)
    assert "Two PLCs" in str(health.alarms())


def test_a_stop_drops_ready_and_then_ejects_the_fruit_that_is_on_its_way(commands):
    changes, belt = (
        with_stand_in_pins(commands),
        {"fruit": 500, "lanes": 1, "stops": False, "grade": "bad"},
    )
    with serving(
        commands, sorter=EJECTORS | {"rehearse": True}, simulator=belt, belt={"direction": "right"}
    ) as service:
        service.until_more_fruit(4)
        service.stop()
    pulses_s = [time_s for time_s, pin, level in changes() if (pin, level) == (7, 1)]
    high_s = next(time_s for time_s, pin, level in changes() if (pin, level) == (11, 1))
    low_s = next(time_s for time_s, *change in changes() if change == [11, 0] and time_s > high_s)
    assert len(pulses_s) == sum(one["outlet"] != "good" for one in service.fruit)
    assert sum(time_s > low_s for time_s in pulses_s) >= 2


def test_the_sequence_wraps_past_zero():
    held = registers.Registers(SorterConfig(), Health(), 1, rehearsal=False)
    sorter, held._sequence = Sorter(SorterConfig(), GRADES, [held], Health()), 0xFFFF
    send(sorter)
    assert plc.Block(*held.read()).sequence == 1


def test_a_fruit_that_waits_for_its_verdict_keeps_its_place_in_its_own_lane_only():
    sent = []
    sorter = Sorter(SorterConfig(), GRADES, [SimpleNamespace(send=sent.append)], Health())
    sorter.expect(waiting := Place(1, 0, 0.08))
    send(sorter, lane=1, lot=2)
    send(sorter, lane=2, lot=3)
    assert [command.lot for command in sent] == [3]
    sorter.send(waiting, GOOD, 1, RECIPE)
    assert [command.lot for command in sent] == [3, 1, 2]


def test_an_outlet_that_the_sorter_lacks_goes_to_recheck_with_an_alarm():
    health = Health()
    with modbus(health) as (sorter, client, _):
        told = send(sorter, replace(GOOD, outlet="juice"))
        assert (told.outlet, told.doubts) == ("recheck", ("no_outlet",))
        assert read(client).outlet == 0
    assert "'juice'" in str(health.alarms())


def timer_with_a_bad_fruit():
    health = Health()
    timer = GateTimer(health)
    for decision in (BAD, GOOD):
        send(Sorter(SorterConfig(**GATES), GRADES, [timer], health), decision)
    return timer, health


def test_a_gate_waits_out_a_stop_and_fires_once():
    timer, _ = timer_with_a_bad_fruit()
    for time_s in range(60):
        timer.position = BeltPosition(time_s, 0, 0.7, 0, 0)
        assert timer.fire(time_s + 0.02) == []
    timer.position = BeltPosition(60, 0, 0.7, 1, 0)
    assert timer.next_s() == pytest.approx(60.05)
    assert [len(timer.fire(time_s)) for time_s in (60.04, 60.051, 60.06)] == [0, 1, 0]


def test_a_verdict_that_comes_after_the_belt_was_lost_fires_no_gate():
    health, config = Health(), SorterConfig(modbus_port=1, **GATES)
    timer, held = GateTimer(health), registers.Registers(config, health, 1, rehearsal=False)
    sorter = Sorter(config, GRADES, [timer, held], health)
    sorter.expect(waiting := Place(1, 50, 0.08, epoch=0))
    held.belt_moved(BeltPosition(0, 0, 0, 1, 0, epoch=1))
    sorter.send(waiting, BAD, 1, RECIPE)
    for time_s in np.arange(0, 60, 0.02):
        timer.position = BeltPosition(time_s, 0, time_s, 1, 0, epoch=1)
        assert timer.fire(time_s) == []
    assert health.losses["gate_commands"] == 1
    assert plc.Block(*held.read()).to_gate_ms == registers.UNKNOWN


def test_after_a_restart_the_pins_get_the_fruit_on_its_way_and_the_plc_no_repeat():
    health, config = Health(), SorterConfig(modbus_port=1, **GATES)
    timer, held = GateTimer(health), registers.Registers(config, health, 1, rehearsal=False)
    for travel in (4.0, 4.9):
        Sorter(config, GRADES, [timer, held], health).resend(Place(1, travel, 0.08), "bad", 5)
    timer.position = BeltPosition(0, 0, 5.6, 1, 0)
    assert [len(timer.fire(time_s)) for time_s in (0.04, 0.051)] == [0, 1]
    assert (health.losses["gate_commands"], plc.Block(*held.read()).sequence) == (0, 0)


def test_a_gate_does_not_fire_blind_or_late_and_says_so():
    timer, health = timer_with_a_bad_fruit()
    timer.position = BeltPosition(0, 0, 0.1, 1, 0)
    assert timer.fire(0.66) == []
    timer.position = BeltPosition(1, 0, 1.1, 1, 0)
    assert timer.fire(1) == []
    assert health.losses["gate_commands"] == 1
    assert "passed its gate unsorted" in str(health.alarms())


@pytest.mark.parametrize(
    "belt", [{"fruit": 45, "seed": 21}, {"fruit": 6, "seed": 22, "spacing_diameters": 16}]
)
def test_gates_act_within_10_ms_of_the_fruit_through_a_stop_and_a_reversal(belt):
    errors_ms, _, _ = gate_errors_ms(**belt)
    assert np.abs(errors_ms).max() < 10


@pytest.mark.parametrize(
    ("sorter", "cause"),
    [
        (EJECTORS | {"view_mm": None}, "need view_mm"),
        (EJECTORS | {"ready_pin": None}, "need a ready_pin"),
        (EJECTORS | {"ready_pin": 7}, "used twice"),
        (EJECTORS | {"through": ["good", "recheck"]}, "would mix recheck"),
        (EJECTORS | {"gates": [{"outlets": "bad", "distance_mm": 9, "pin": 7}]}, "'medium'"),
        ({"modbus_port": 5020, "outlets": {"good": 1, "medium": 2}}, "'bad', which has no number"),
        ({"modbus_port": 5020, "outlets": {"good": 0}}, "number 0"),
    ],
)
def test_wiring_that_would_mix_fruit_is_refused(tmp_path, sorter, cause):
    settings = {"sorter": sorter, "belt": {"direction": "right"}}
    (tmp_path / "line.yaml").write_text(yaml.safe_dump(settings))
    with pytest.raises(ConfigError, match=cause):
        refuse_unusable(
            RECIPE,
            None,
            {"grade": GRADES, "variety": []},
            None,
            load_config(tmp_path / "line.yaml"),
        )


def test_a_recipe_s_outlets_are_those_that_fruit_can_reach(tmp_path):
    reached = load_recipe("eu-lemons", tmp_path).outlets({grade: grade for grade in GRADES})
    assert reached == {"recheck", "reject", "undersize", "class-I", "class-II"}


def test_ready_drops_by_itself_when_the_loop_falls_silent_or_an_alarm_stops_sorting():
    now_s = [0]
    health = Health(lambda: now_s[0])
    assert not health.ready
    health.note_frame()
    health.set("space", Alarm("disk", "Full.", "Make room."))
    assert health.ready
    now_s[0] = 1.6
    assert not health.ready
    health.note_frame()
    health.set("motion", Alarm("belt", "Too fast.", "Slow down.", stops=True), for_s=1)
    assert not health.ready
    now_s[0] = 2.7
    assert health.ready


def test_simulated_fruit_moves_no_pin_unasked(commands):
    changes = with_stand_in_pins(commands)
    with serving(commands, sorter=EJECTORS, belt={"direction": "right"}) as service:
        service.until_more_fruit()
    assert changes() == []
    assert "the sorter is off" in "".join(service.log)


def test_a_rehearsal_pulses_once_for_each_ejected_fruit_and_tells_the_plc_of_all(commands):
    changes, port = with_stand_in_pins(commands), free_port()
    belt = {"fruit": 10, "lanes": 1, "run_on": 1, "step_diameters": 0.5}
    sorter = EJECTORS | {"rehearse": True, "modbus_port": port}
    with (
        serving(commands, sorter=sorter, simulator=belt, belt={"direction": "right"}) as service,
        polling_plc(port) as taken,
    ):
        assert service.wait() == 0
    numbers = {"recheck": 0, "good": 1, "medium": 2, "bad": 3}
    assert [block.outlet for block in taken] == [numbers[one["outlet"]] for one in service.fruit]
    assert all(block.status & plc.REHEARSAL for block in taken)
    assert len({block.heartbeat for block in taken}) > 5
    pulses = [change for change in changes() if change[1:] == (7, 1)]
    assert (
        0 < len(pulses) == sum(one["outlet"] != "good" for one in service.fruit) < len(taken) == 10
    )


def test_the_ready_pin_drops_on_a_fault_and_at_the_end_and_after_a_kill(commands):
    changes = with_stand_in_pins(commands)

    def ready():
        return [level for _, pin, level in changes() if pin == 11][-1:] == [1]

    with network_camera() as camera:
        with serving(commands, source=camera.url, sorter={"ready_pin": 11}) as service:
            until(ready)
            camera.spoil = lambda _: None
            until(lambda: not ready())
            camera.spoil = None
            until(ready)
            service.stop()
            assert not ready()
        with serving(commands, source=camera.url, sorter={"ready_pin": 11}):
            until(ready)
    commands.run("edge-grade", "sorter", "off", "--config", "line.yaml")
    assert not ready()


def test_a_pin_that_does_not_move_fails_the_check(commands):
    check = ("edge-grade", "sorter", "check", "--pin", 7, "--read-at", 13)
    assert "They need a Jetson" in commands.run(*check, fails=True).stderr
    with_stand_in_pins(commands)
    assert "pinmux" in commands.run(*check, fails=True).stderr
    commands.environment["PINS_WIRED_TO"] = "7"
    assert "Pin 7 works" in commands.run(*check).stdout


def test_the_example_plc_follows_the_example_rehearsal(commands):
    settings = yaml.safe_load((REPOSITORY / "examples" / "rehearsal.yaml").read_text())
    settings["sorter"]["modbus_port"] = port = free_port()
    with serving(commands, **settings) as service:
        # Not until it is ready: that ends with the first fruit that no PLC takes.
        until(service.health)
        with commands.start(
            "python", REPOSITORY / "examples" / "plc.py", "127.0.0.1", port
        ) as client:
            service.until_more_fruit(6)
            service.until_ready()
            service.until_more_fruit(6)
            service.stop()
            out, log = client.communicate(timeout=60)
    assert "Feed on" in out
    assert out.count("to outlet") == len(service.fruit)
    assert "Feed OFF: no contact" in log
