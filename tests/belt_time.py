"""Runs the real line and gate timer over a simulated belt, on the belt's own clock."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from edge.config import Config
from edge.health import Health
from edge.line import Line
from edge.orders import Orders
from edge.outputs.gates import GateTimer
from edge.outputs.sorter import Sorter
from edge.pipeline import open_grader
from edge.recipes import Recipe
from edge.simulator.belt import SimulatedBelt

VIEW_MM, DISTANCE_MM, LEAD_MS, LANES = 900, 800, 20, 3
# A frame's news reaches the timer this long after its exposure.
GRADING_S = 0.015
EVERY_OUTLET = ("good", "medium", "bad", "recheck")


class _Timer(GateTimer):
    def belt_moved(self, position):
        self.position = position


def gate_errors_ms(**simulator):
    """For each fruit: its gate's error, and the belt's speed then as a share of its top speed."""
    gates = [
        {"outlets": EVERY_OUTLET, "distance_mm": DISTANCE_MM, "lane": lane, "lead_ms": LEAD_MS}
        for lane in range(1, LANES + 1)
    ]
    config = Config(
        belt={"direction": simulator.get("direction", "right"), "lanes": LANES},
        sorter={"view_mm": VIEW_MM, "gates": gates},
        simulator={"lanes": LANES, "run_on": 1} | simulator,
    )
    belt, health = SimulatedBelt(config.simulator, config.camera), Health()
    timer, orders, fired = _Timer(health), Orders(1, Recipe(name="any")), []
    with open_grader(config) as grader, ThreadPoolExecutor(1) as helper:
        sorter = Sorter(config.sorter, grader.bundle.manifest.grades, [timer], health)
        line = Line(grader, lambda: now_s, helper)
        for frame in belt.frames():
            now_s = frame.time_s + GRADING_S
            for passed in line.step(frame, orders, sorter.belt_moved):
                sorter.expect(passed.place)
                sorter.send(passed.place, passed.decision, 1, orders.recipe)
            while (due_s := max(now_s, timer.next_s())) < now_s + 1 / belt.fps:
                fired += [(gate.lane, due_s + LEAD_MS / 1000) for gate in timer.fire(due_s)]
    assert health.losses["gate_commands"] == 0
    errors = []
    for lane in range(LANES):
        true = [belt.arrival(one, DISTANCE_MM / VIEW_MM) for one in belt.fruit if one.lane == lane]
        acted_s = [time_s for number, time_s in fired if number == lane + 1]
        errors += [((a - t) * 1000, speed) for a, (t, speed) in zip(acted_s, true, strict=True)]
    return np.array(errors).T
