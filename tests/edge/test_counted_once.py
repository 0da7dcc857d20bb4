"""Each fruit is counted once, whatever hides it or interrupts the pictures.

Fruit is a coloured disc, found by its outline, so that a thing in the way leaves real slivers.
"""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edge.decision.judge import Judge
from edge.grading.grader import Grader
from edge.settings.config import Config
from edge.types import Detections, Frame
from tests import factories
from tests.line import Line

LENGTH, BREADTH, RADIUS, FPS, FRUIT = 480, 180, 18, 25, 18
GREY = (120, 120, 120)
TURNS = {
    "right": lambda picture: picture,
    "left": lambda picture: cv2.flip(picture, 1),
    "down": cv2.transpose,
    "up": lambda picture: cv2.flip(cv2.transpose(picture), 0),
}


def discs_in(picture, *_):
    coloured = cv2.absdiff(picture[..., 2], picture[..., 0]) > 60
    outlines, _ = cv2.findContours(coloured.view("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = [
        (x, y, x + w, y + h) for x, y, w, h in map(cv2.boundingRect, outlines) if min(w, h) > 7
    ]
    return Detections(np.reshape(boxes, (-1, 4)).astype(float), np.full(len(boxes), 0.9))


def new_line(memory=None, **options):
    def inspect(views, _):
        return [factories.evidence(of_view=view) for view in views]

    manifest, inspector = (
        factories.manifest(),
        SimpleNamespace(side_px=8, inspect=inspect, inspect_each=inspect),
    )
    grader = Grader(
        manifest, SimpleNamespace(in_frame=discs_in), inspector, Judge(manifest, Config())
    )
    return Line(grader, Config(), memory, **options)


class Discs:
    """It begins and ends empty. `stop` is the frame at which it stands, and for how many."""

    def __init__(self, seed, step_px=None, stop=(0, 0)):
        self.rng = rng = np.random.default_rng(seed)
        self.step_px, self._turn = step_px or rng.uniform(4, 16), list(TURNS.values())[seed % 4]
        along = -np.cumsum(rng.uniform(2.6, 7, (3, FRUIT // 3)) * RADIUS, axis=1).ravel()
        across = np.repeat([30, 90, 150], FRUIT // 3) + rng.uniform(-4, 4, FRUIT)
        self._fruit = list(zip(along, across, rng.integers(60, 220, FRUIT).tolist(), strict=True))
        steps = np.full(int((LENGTH + 3 * RADIUS - along.min()) / self.step_px), self.step_px)
        self._travels = np.cumsum(np.insert(steps, stop[0], np.zeros(stop[1])))

    def loaded(self):
        """A frame at which the picture is full of fruit."""
        return int(self.rng.uniform(0.8, 1.1) * LENGTH / self.step_px)

    def frames(self, cover=lambda picture, index: None):
        for index, travel in enumerate(self._travels):
            picture = np.full((BREADTH, LENGTH, 3), 50, np.uint8)
            for along, across, green in self._fruit:
                cv2.circle(
                    picture, (round(along + travel), round(across)), RADIUS, (20, green, 230), -1
                )
            cover(picture, index)
            yield Frame(self._turn(picture), index / FPS, index)


def graded(frames, line=None):
    line = line or new_line()
    for frame in frames:
        line.step(frame)
    line.memory = line.finish()
    return line


def covering(start, width):
    """Without a slit narrower than a fruit beside it, which is a limit that the manual names."""
    end = start + width
    return slice(start if start > 3 * RADIUS else 0, end if end < LENGTH - 3 * RADIUS else None)


def assert_all_seen_whole(line):
    assert len(line.decided) == FRUIT
    assert {one.decision.outlet for one in line.decided} == {"good"}
    boxes = np.array([seen.view.box_xyxy for one in line.decided for seen in one.fruit.evidence])
    assert (boxes[:, 2:] - boxes[:, :2]).min() > 1.4 * RADIUS


@pytest.mark.parametrize("seed", range(16))
def test_a_fixed_bar_anywhere_makes_no_second_fruit_and_no_view_of_a_sliver(seed):
    belt = Discs(seed)
    start, width = int(belt.rng.uniform(0, 0.8) * LENGTH), int(belt.rng.uniform(0.4, 5) * RADIUS)

    def cover(picture, _):
        picture[:, covering(start, width)] = GREY

    assert_all_seen_whole(graded(belt.frames(cover)))


@pytest.mark.parametrize("seed", range(16))
def test_fruit_that_is_hidden_for_a_while_is_the_same_afterwards(seed):
    belt = Discs(seed, step_px=2 + seed % 3)
    first, length = belt.loaded(), belt.rng.integers(10, 70)
    start, width = belt.rng.integers(0, LENGTH // 3), belt.rng.integers(LENGTH // 3, LENGTH)

    def cover(picture, index):
        if first <= index < first + length:
            picture[: BREADTH // (1 + seed % 2), covering(start, width)] = GREY

    line = graded(belt.frames(cover))
    assert len(line.decided) == FRUIT
    assert not any("late" in one.fruit.doubts for one in line.decided)


@pytest.mark.parametrize("step_px", [2, 8])
def test_fruit_that_shrinks_away_from_a_tilted_camera_is_not_taken_for_a_sliver(step_px):
    def frames():
        for index in range(1400 // step_px):
            picture = np.full((BREADTH, LENGTH, 3), 50, np.uint8)
            for number in range(8):
                along = index * step_px - 40 - 80 * number
                nearness = 1 / (1 + max(along, 0) / 1200)
                middle = (
                    round(along * nearness * 1.1),
                    round(90 + (number % 2 * 90 - 45) * nearness),
                )
                cv2.circle(picture, middle, round(26 * nearness), (20, 20 * number, 230), -1)
            yield Frame(picture, index / FPS, index)

    assert [(one.decision.views, one.fruit.doubts) for one in graded(frames()).decided] == [
        (3, ())
    ] * 8


def test_fruit_under_a_cloth_on_a_stopped_belt_is_decided_in_time_and_only_once():
    def cover(picture, index):
        if 52 < index < 340:
            picture[:] = GREY

    line = graded(Discs(0, step_px=8, stop=(45, 300)).frames(cover))
    assert len(line.decided) == FRUIT
    assert not any("late" in one.fruit.doubts for one in line.decided)


@pytest.mark.parametrize("seed", range(24))
def test_frames_that_never_arrive_lose_no_fruit_and_add_none(seed):
    belt = Discs(seed)
    first, lost = belt.loaded(), int(belt.rng.uniform(0.1, 0.45) * LENGTH / belt.step_px)
    frames = [frame for frame in belt.frames() if not first <= frame.index < first + lost]
    if seed % 3 == 1:
        # A camera that does not number its exposures.
        frames = [replace(frame, index=index) for index, frame in enumerate(frames)]
    if seed % 3 == 2:
        # A video with a piece cut out.
        frames = [Frame(frame.image_bgr, index / FPS, index) for index, frame in enumerate(frames)]
    line = graded(frames)
    assert (len(line.decided), line.blind_s) == (FRUIT, 0)


def test_a_gap_that_is_too_long_to_know_is_told_and_ends_the_epoch():
    frames = list(Discs(1, step_px=12).frames())
    line = graded(frames[:22] + frames[71:])
    assert line.blind_s == pytest.approx(2)
    cut_short = [one for one in line.decided if "camera_fault" in one.fruit.doubts]
    assert {one.fruit.place.epoch for one in cut_short} == {0}
    assert line.decided[-1].fruit.place.epoch == line.scene.position.epoch == 1


@pytest.mark.parametrize("seed", range(16))
def test_a_restart_counts_nothing_twice(seed):
    at = Discs(seed).loaded()
    # On a stopped belt, or on one that runs on a little while the service is away.
    stop, missed = ((at - 3, 10), 0) if seed % 8 < 4 else ((0, 0), 8)
    frames = list(Discs(seed, stop=stop).frames())
    before = graded(frames[:at])
    after = graded(frames[at + missed :], new_line(before.memory))
    assert len(before.decided) > 4
    assert len(before.decided) + len(after.decided) == FRUIT


def test_other_fruit_after_a_restart_is_new_and_so_is_the_same_video_again():
    frames, other = (list(Discs(seed, step_px=8).frames()) for seed in (0, 4))
    before = graded(frames[50:52])
    assert len(graded(other[50:], new_line(before.memory)).decided) == len(
        graded(other[50:]).decided
    )
    assert len(graded(frames[50:52], new_line(before.memory, live=False)).decided) == len(
        before.decided
    )


def test_another_fruit_put_down_where_one_was_taken_away_is_a_new_one():
    def frames():
        for index in range(150):
            picture = np.full((BREADTH, LENGTH, 3), 50, np.uint8)
            if not 20 < index < 100:
                cv2.circle(
                    picture, (200, 90), RADIUS, (20, 30, 230) if index < 50 else (20, 230, 120), -1
                )
            yield Frame(picture, index / FPS, index)

    assert len(graded(frames()).decided) == 2
