"""Runs the real line and gate timer over a simulated belt, on the belt's own clock."""

import numpy as np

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
    timer, fired = _Timer(health), []
    with open_grader(config) as grader:
        sorter = Sorter(config.sorter, grader.manifest.grades, [timer], health)
        line = Line(grader, config, lag_s=GRADING_S)
        for frame in belt.frames():
            now_s, decided = frame.time_s + GRADING_S, line.step(frame)
            sorter.belt_moved(line.scene.position)
            for one in decided:
                sorter.expect(one.place)
                sorter.send(one.place, one.decision, 1, one.lot.recipe)
            while (due_s := max(now_s, timer.next_s())) < now_s + 1 / belt.fps:
                fired += [(gate.lane, due_s + LEAD_MS / 1000) for gate in timer.fire(due_s)]
    assert health.losses["gate_commands"] == 0
    errors = []
    for lane in range(LANES):
        true = [belt.arrival(one, DISTANCE_MM / VIEW_MM) for one in belt.fruit if one.lane == lane]
        acted_s = [time_s for number, time_s in fired if number == lane + 1]
        errors += [((a - t) * 1000, speed) for a, (t, speed) in zip(acted_s, true, strict=True)]
    return np.array(errors).T
