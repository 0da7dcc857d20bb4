from collections import Counter

import numpy as np
import pytest

from edge.errors import InputError
from edge.settings.config import Config, load_config
from edge.settings.cropping import moved_with_crop
from tests.belt_time import by_lane
from tests.several_cameras import graded, line_of, one_sided_defects


@pytest.mark.parametrize(("cameras", "offset"), [(2, 0), (2, 1.3), (4, 0.3)])
def test_each_fruit_has_one_decision_from_every_camera_through_a_reversal(cameras, offset):
    belt, line = graded(line_of(cameras, offset, fruit=45))

    pairs = by_lane(belt, line.decided)
    # Fruit that lay past a camera in the first frame was never shown to it whole.
    whole = [one for true, one in pairs if true.start_px < 0]
    assert len(pairs) == 45
    for one in whole:
        assert {seen.view.camera for seen in one.fruit.evidence} == set(range(cameras))
        assert not one.fruit.doubts
    assert not line.steps.joiner.cameras_disagree


@pytest.mark.parametrize("out", [0, 1])
def test_fruit_that_a_failed_camera_should_have_seen_is_recorded_once_and_not_as_good(out):
    belt, line = graded(line_of(fruit=80, grade="good", stops=False), out, (2, 5))

    pairs = by_lane(belt, line.decided)
    unseen = [one for _, one in pairs if out not in {e.view.camera for e in one.fruit.evidence}]
    assert len(unseen) > 10
    assert {one.decision.outlet for one in unseen} == {"recheck"}
    assert Counter(one.decision.outlet for one in line.decided[-15:])["good"] >= 13


def test_a_defect_that_only_one_camera_sees_counts():
    with_two, with_one = (one_sided_defects(n, fruit=50, stops=False)[0] for n in (2, 1))

    assert with_two >= 49
    assert with_one < 35


@pytest.mark.parametrize(
    ("offset", "mirrored", "cups"), [(0.4, True, False), (1.5, False, False), (0.7, True, True)]
)
def test_a_cameras_place_is_found_from_passing_fruit(offset, mirrored, cups):
    config = line_of(2, offset, mirrored, placed=False, fruit=40, cups=cups, stops=False)
    _, line = graded(config)

    found = line.steps.passings.alignments()[1]
    assert (found.offset, found.shift) == pytest.approx((offset, 0), abs=0.01)
    assert found.mirrored == mirrored


def test_misplaced_cameras_stop_the_line_and_pass_nothing():
    _, line = graded(line_of(placed=False, fruit=40, grade="good", stops=False))

    assert line.steps.joiner.cameras_disagree
    assert "good" not in {one.decision.outlet for one in line.decided[12:]}


def test_too_few_fruit_place_no_camera():
    _, line = graded(line_of(fruit=4, stops=False))

    with pytest.raises(InputError, match="Too few fruit"):
        line.steps.passings.alignments()


def test_two_videos_are_aligned_and_graded_as_one_belt(commands):
    (commands.folder / "two.yaml").write_text("simulator: {camera_offset: 0.5}")
    simulate = ("simulate", "--config", "two.yaml", "--cameras", 2, "--fruit", 24)
    commands.run("edge-grade", *simulate, "--out", "belt.mp4")
    both = [part for one in sorted(commands.folder.glob("*.mp4")) for part in ("--source", one)]

    said = commands.run("edge-grade", "align", *both).stdout
    fruit = commands.json_lines("run", "--headless", *both)

    assert "offset 0.5" in said.replace("-", "") or "offset 0.49" in said.replace("-", "")
    assert len(fruit) == 24
    assert np.median([one["views"] for one in fruit]) == 6


def test_rolling_fruit_shows_more_of_its_skin_and_two_cameras_more_than_one():
    def seen_share(cameras, rolling):
        belt = {"rollers": True, "views": 6}
        _, line = graded(line_of(cameras, belt=belt, fruit=20, rolling=rolling, stops=False))
        return np.median([one.decision.measures["seen_share"] for one in line.decided])

    still, both_sides, rolled = seen_share(1, 0), seen_share(2, 0), seen_share(1, 1.3)

    assert 0.25 < still < 0.5
    assert rolled > 0.7
    assert both_sides >= still


def test_a_second_source_is_a_second_camera_and_a_fifth_is_refused():
    assert load_config(None, source=["0", "1"]).sources == ("0", "1")
    with pytest.raises(Exception, match="from 1 to 4 cameras"):
        load_config(None, source=list("01234"))


def test_gates_and_cameras_stay_where_they_are_when_the_crop_moves():
    config = Config(
        source=["0", "1"],
        belt={"direction": "left"},
        cameras={2: {"offset": 0.5}},
        sorter={"view_mm": 1000, "gates": [{"outlets": "bad", "distance_mm": 900}]},
    )

    moved = moved_with_crop(config, (0, 0.2, 0.8, 1))

    assert moved["sorter.view_mm"] == 800
    assert moved["sorter.gates"][0]["distance_mm"] == 800
    assert moved["cameras.2.offset"] == 0.5
    assert moved_with_crop(config, (0, 0.2, 1, 0.9)) == {}
