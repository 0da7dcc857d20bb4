"""Runs the real line and gate timer over a simulated belt, on the belt's own clock."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from edge.belt.encoder import Encoder
from edge.grading.grader import open_grader
from edge.outputs.gates import GateTimer
from edge.outputs.sorter import Sorter
from edge.settings.config import Config
from edge.simulator.belt import SimulatedBelt
from edge.system.health import Health
from tests.line import Line

VIEW_MM, DISTANCE_MM, LEAD_MS, LANES = 900, 800, 20, 3
# A frame's news reaches the timer this long after its exposure.
GRADING_S = 0.015
# A PLC's scan, and the longest that its count takes to arrive.
SCAN_S, LINK_S = 0.005, 0.002
EVERY_OUTLET = ("good", "medium", "bad", "recheck")


class _Timer(GateTimer):
    def belt_moved(self, position):
        self.position = position


def frames_of(config):
    """The first camera's belt, and every camera's frames in the order of their times."""
    belts = [
        SimulatedBelt(config.simulator, camera, number)
        for number, camera in enumerate(config.mounted)
    ]
    films = zip(*(belt.frames() for belt in belts), strict=True)
    return belts[0], (
        replace(frame, camera=number, captured_s=frame.time_s)
        for frames in films
        for number, frame in enumerate(frames)
    )


def by_lane(belt, decided):
    """Each simulated fruit with its decision. It fails unless each has exactly one."""
    return [
        pair
        for lane in sorted({one.lane for one in belt.fruit})
        for pair in zip(
            (one for one in belt.fruit if one.lane == lane),
            (one for one in decided if one.fruit.place.lane == lane + 1),
            strict=True,
        )
    ]


class Plc:
    """Writes the belt's count at each scan, a little late. `reads` turns travel into its own."""

    def __init__(self, config, belt, reads=lambda travel, time_s: travel):
        self.encoder = Encoder(config.sorter.encoder, config.sorter.view_mm)
        self._belt, self._reads, self._now_s = belt, reads, -SCAN_S
        self._rng = np.random.default_rng(0)

    def scan_until(self, time_s):
        while self._now_s + SCAN_S <= time_s:
            self._now_s += SCAN_S
            travel = self._reads(self._belt.travel_at(self._now_s), self._now_s)
            if travel is not None:
                count = self.encoder.config.wrapped(travel / self.encoder.count_length)
                self.encoder.note_count(count, self._now_s + self._rng.uniform(0, LINK_S))


def gate_errors_ms(encoder=None, **simulator):
    """For each fruit: its gate's error, the belt's speed then as a share of its top speed, and
    the error in millimetres."""
    gates = [
        {"outlets": EVERY_OUTLET, "distance_mm": DISTANCE_MM, "lane": lane, "lead_ms": LEAD_MS}
        for lane in range(1, LANES + 1)
    ]
    counting = {"encoder": encoder, "modbus_port": 5020} if encoder else {}
    config = Config(
        belt={"direction": simulator.get("direction", "right"), "lanes": LANES},
        sorter={"view_mm": VIEW_MM, "gates": gates} | counting,
        simulator={"lanes": LANES, "run_on": 1} | simulator,
    )
    (belt, frames), health = frames_of(config), Health()
    timer, fired, plc = _Timer(health), [], encoder and Plc(config, belt)

    def fire_between(now_s, until_s):
        while (due_s := max(now_s, timer.next_s())) < until_s:
            fired.extend((gate.lane, due_s + LEAD_MS / 1000) for gate in timer.fire(due_s))

    with open_grader(config) as grader:
        sorter = Sorter(config.sorter, grader.manifest.grades, [timer], health)
        line = Line(grader, config, lag_s=GRADING_S, encoder=plc and plc.encoder)
        for frame in frames:
            now_s = frame.time_s + GRADING_S
            if plc:
                plc.scan_until(now_s)
            for one in line.step(frame):
                sorter.expect(one.fruit.place)
                sorter.send(one.fruit.place, one.decision, 1, one.fruit.lot.recipe)
            for from_s, until_s in pairwise(np.linspace(now_s, now_s + 1 / belt.fps, 8)):
                if plc:
                    plc.scan_until(from_s)
                gauge = line.steps.gauge
                sorter.belt_moved(gauge.counted_position(from_s) or gauge.position)
                fire_between(from_s, until_s)
    assert health.losses["gate_commands"] == 0
    errors = []
    for lane in range(LANES):
        true = [belt.arrival(one, DISTANCE_MM / VIEW_MM) for one in belt.fruit if one.lane == lane]
        acted_s = [time_s for number, time_s in fired if number == lane + 1]
        errors += [
            ((a - t) * 1000, speed, (belt.travel_at(a) - belt.travel_at(t)) * VIEW_MM)
            for a, (t, speed) in zip(acted_s, true, strict=True)
        ]
    return np.array(errors).T
