import numpy as np
import pytest

from edge.parity.agreement import passes, same_decisions
from edge.parity.samples import Samples
from edge.runtime.manifest import Parity

CROP, FRAME = np.zeros((1, 8, 8, 3), np.uint8), np.zeros((1, 64, 64, 3), np.uint8)


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [
        ((0.9, 0.05, 0.05), (0.85, 0.1, 0.05), True),
        ((0.9, 0.05, 0.05), (0.7, 0.25, 0.05), False),
        ((0.52, 0.47, 0.01), (0.47, 0.52, 0.01), False),
        ((0.36, 0.34, 0.3), (0.34, 0.36, 0.3), True),
    ],
    ids=["rounding", "would be routed", "another label", "two guesses"],
)
def test_a_decision_is_its_label_and_its_confidence(before, after, same):
    verdicts = same_decisions(CROP, {"logits": np.log([before])}, {"logits": np.log([after])})
    assert verdicts.tolist() == [same]


def detected(reach=1.0, **score_by_cell):
    scores = np.zeros((1, 84))
    for cell, score in score_by_cell.items():
        scores[0, int(cell[1:])] = score
    return {"scores": scores, "distances": np.full((1, 84, 4), reach)}


@pytest.mark.parametrize(
    ("after", "verdicts"),
    [
        (detected(c9=0.85, c54=0.45), [True, True]),
        (detected(c9=0.9), [True, False]),
        (detected(), [False, False]),
        (detected(c9=0.9, c54=0.55, c14=0.8), [True, True, False]),
        (detected(reach=1.5, c9=0.9, c54=0.55), [False] * 4),
    ],
    ids=["rounding", "one missed", "blind", "a phantom", "other sizes"],
)
def test_a_detector_has_to_find_the_same_fruit_and_no_other(after, verdicts):
    assert same_decisions(FRAME, detected(c9=0.9, c54=0.55), after).tolist() == verdicts


def test_one_in_two_hundred_may_differ():
    assert passes(Parity(agreement=199 / 200, cases=200))
    assert not passes(Parity(agreement=198 / 200, cases=200))


def test_the_gate_never_sees_what_int8_was_calibrated_on():
    own = Samples((), tuple(np.full((8, 8, 3), shade, np.uint8) for shade in range(0, 240, 8)))
    stored = Samples.from_file(own.as_file())
    calibrated = {crop.tobytes() for crop in stored.for_calibration.crops}
    assert len(calibrated) == 10
    assert len(stored.for_the_gate.crops) == 200
    assert not calibrated & {crop.tobytes() for crop in stored.for_the_gate.crops}
