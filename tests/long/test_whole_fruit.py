"""Several cameras and an encoder at full size, with the starter's real models."""

import numpy as np
import pytest

from tests.belt_time import LINK_S, by_lane, gate_errors_ms
from tests.several_cameras import graded, line_of, one_sided_defects

pytestmark = pytest.mark.long


def test_1000_fruit_get_one_decision_each_through_stops_a_reversal_and_an_outage():
    belt, line = graded(line_of(fruit=1000, seed=21, spacing_diameters=1.8), 1, (20, 26))

    pairs = by_lane(belt, line.decided)
    unseen = [one for _, one in pairs if 1 not in {e.view.camera for e in one.fruit.evidence}]
    print(f"\n{len(pairs)} decisions; {len(unseen)} fruit passed the dead camera")
    assert len(pairs) == len(line.decided) == 1000
    assert {one.decision.outlet for one in unseen} == {"recheck"}


def test_98_per_cent_of_defects_that_one_camera_sees_are_caught():
    belt = {"fruit": 300, "seed": 22, "stops": False, "spacing_diameters": 1.8}
    (with_two, of), (with_one, _) = (one_sided_defects(cameras, **belt) for cameras in (2, 1))

    print(f"\nOf {of} one-sided defects, two cameras catch {with_two}, and one {with_one}")
    assert with_two >= 0.98 * of


def test_with_an_encoder_every_gate_is_within_5_ms_or_2_mm():
    belts = [
        {"seed": 200 + number, "direction": direction, "step_diameters": step, "fruit": fruit}
        for number, (direction, (step, fruit)) in enumerate(
            (direction, pace)
            for direction in ("right", "left")
            for pace in ((0.05, 15), (0.3, 60), (0.8, 60))
        )
    ]
    # These pictures take no time to arrive, and the counts half of the link's longest delay.
    encoder = {"mm_a_count": 0.5, "highest": 9999, "picture_lag_ms": -LINK_S / 2 * 1000}
    errors_ms, _, errors_mm = np.abs(np.hstack([gate_errors_ms(encoder, **one) for one in belts]))
    within = (errors_ms <= 5) | (errors_mm <= 2)

    print(f"\n{within.sum()} of {len(within)} gates; median {np.median(errors_mm):.1f} mm")
    assert within.all()
