"""When frames are skipped, on drawn belts with the true boxes in place of a detector."""

from dataclasses import replace

import numpy as np
import pytest

from edge.belt.following import BeltFollower
from edge.settings.cameras import CameraConfig
from edge.settings.config import BeltConfig, SimulatorConfig
from edge.simulator.belt import SimulatedBelt
from edge.types import Detections

CAMERA = CameraConfig(width=640, height=360)


def follow(spoil_boxes=lambda found, _: found, spoil_picture=lambda picture: picture, **settings):
    """Returns the share of frames searched, and the worst error in the belt's travel, in pixels."""
    config = SimulatorConfig(**{"fruit": 40, "run_on": 1} | settings)
    belt, rng, errors_px, searched = SimulatedBelt(config, CAMERA), np.random.default_rng(0), [], 0

    def search(*_):
        places = np.array([(f.start_px + travel_px, f.across_px) for f in belt.fruit])
        halves = np.array([[fruit.length_px / 2] for fruit in belt.fruit])
        boxes = np.clip(np.hstack([places - halves, places + halves]), 0, (640, 360) * 2)
        return spoil_boxes(
            Detections(boxes, np.full(len(boxes), 0.9))[boxes[:, 2] - boxes[:, 0] > 20], rng
        )

    follower = BeltFollower(BeltConfig(direction="right"), search)
    for frame, travel_px in zip(belt.frames(), belt._travel_px, strict=True):
        searched += (
            follower.follow(replace(frame, image_bgr=spoil_picture(frame.image_bgr))) is not None
        )
        errors_px.append(abs(follower.travel_px - travel_px))
    return searched / len(belt), max(errors_px)


@pytest.mark.parametrize("seed", range(4))
def test_the_belt_is_followed_through_a_stop_and_after_its_last_fruit_with_few_searches(seed):
    share, error_px = follow(seed=seed)
    assert share < 0.25
    assert error_px < 6


@pytest.mark.parametrize(
    "spoil",
    [
        lambda found, _: replace(found, hint_of_more=True),
        lambda found, _: replace(found, scores=found.scores / 3),
        lambda found, rng: replace(
            found, boxes_xyxy=found.boxes_xyxy + rng.normal(0, 5, (len(found), 1)) * (0, 1, 0, 1)
        ),
    ],
    ids=["a hint of more", "faint fruit", "fruit that wanders"],
)
def test_few_frames_are_skipped_where_a_search_might_tell_more(spoil):
    assert follow(spoil, run_on=0)[0] > 0.75


def test_a_picture_that_shows_no_motion_is_not_believed():
    standing = np.random.default_rng(0).integers(0, 255, (360, 640, 3), np.uint8)
    assert follow(spoil_picture=lambda _: standing)[0] == 1
