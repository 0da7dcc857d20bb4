"""The tracker and the line, on scripted boxes. All fruit look exactly alike: the hardest case."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pytest

from edge.belt.motion import OVERLOAD
from edge.decision.judge import Judge
from edge.grading.grader import Grader
from edge.settings.config import BeltConfig, Config
from edge.types import Detections, Frame
from tests import factories
from tests.line import Line

DIAMETER = 40
WIDTH, HEIGHT = 520, 300
LANES_Y = (50, 150, 250)
# A box's score carries its fruit's number, so that identities can be checked and not only counts.
SCORE, SCORE_STEP = 0.8, 1e-5


@dataclass
class Outcome:
    decisions: list = field(default_factory=list)
    alarms: set = field(default_factory=set)
    most_tracks: int = 0

    @property
    def numbers(self):
        return sorted(round((d.view.score - SCORE) / SCORE_STEP) for d in self.decisions)


def grade(frames, belt=None, size=(WIDTH, HEIGHT), fruit_probability=0.99, lag_s=0, faint=()):
    """`frames` holds, for each frame, {number: centre}, or None where the frame was dropped."""
    config, found = Config(belt=belt or BeltConfig()), []

    def inspect(views, _):
        return [factories.evidence(of_view=view, fruit=fruit_probability) for view in views]

    detector = SimpleNamespace(in_frame=lambda *_: found.pop())
    inspector = SimpleNamespace(
        side_px=8,
        inspect=inspect,
        inspect_each=inspect,
    )
    manifest = factories.manifest()
    line = Line(Grader(manifest, detector, inspector, Judge(manifest, config)), config, lag_s=lag_s)
    picture, outcome = np.zeros((size[1], size[0], 3), np.uint8), Outcome()
    for index, centres in enumerate(frames):
        if centres is None:
            continue
        middles = np.reshape(list(centres.values()), (-1, 2))
        boxes = np.clip(np.hstack([middles - DIAMETER / 2, middles + DIAMETER / 2]), 0, size * 2)
        seen = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 0.35 * DIAMETER
        scores = SCORE + SCORE_STEP * np.array(list(centres)) - 0.6 * (index in faint)
        found.append(Detections(boxes, scores)[seen])
        line.step(Frame(picture, index / 30, index))
        outcome.most_tracks = max(outcome.most_tracks, len(line.tracks))
    line.finish()
    outcome.decisions, outcome.alarms = [one.decision for one in line.decided], line.alarms
    return outcome


def lay(count, spacing, lanes=3, scatter=0.0, first_x=WIDTH - DIAMETER, seed=0):
    gaps = spacing * (1 + scatter * np.random.default_rng(seed).exponential(size=count))
    x = [first_x - DIAMETER * gaps[n % lanes : n : lanes].sum() for n in range(count)]
    return np.column_stack([x, [LANES_Y[n % lanes] for n in range(count)]])


def drive(fruit, step, script=(), jitter=0.02, missed=0.0, seed=0):
    """Runs the scripted steps, in diameters a frame, and then `step` until the belt is empty."""
    rng, steps, travel = np.random.default_rng(seed), iter(script), 0.0
    while fruit[:, 0].min() + travel < WIDTH + 3 * DIAMETER:
        centres = fruit + np.array([travel, 0]) + rng.normal(0, jitter * DIAMETER, fruit.shape)
        shown = (np.abs(centres[:, 0] - WIDTH / 2) < WIDTH) & (rng.random(len(fruit)) >= missed)
        yield {number: centres[number] for number in np.flatnonzero(shown)}
        travel += next(steps, step) * DIAMETER


def stop_and_reverse(step, after=20, back=6):
    return [step] * after + [0] * 15 + [-step] * back + [0] * 5


TURNED = {
    "right": lambda x, y: (x, y),
    "left": lambda x, y: (WIDTH - x, y),
    "down": lambda x, y: (y, x),
    "up": lambda x, y: (y, WIDTH - x),
}


@pytest.mark.parametrize("direction", TURNED)
@pytest.mark.parametrize(("step", "spacing"), [(0.3, 1.8), (0.8, 2.2), (1.2, 2.6)])
def test_evenly_spaced_look_alikes_are_each_decided_once(direction, step, spacing):
    frames = drive(lay(45, spacing), step, stop_and_reverse(step))
    turned = ({n: TURNED[direction](*xy) for n, xy in frame.items()} for frame in frames)
    outcome = grade(
        turned, size=(HEIGHT, WIDTH) if direction in ("down", "up") else (WIDTH, HEIGHT)
    )
    assert outcome.numbers == list(range(45))
    assert not outcome.alarms
    assert {decision.outlet for decision in outcome.decisions} == {"good"}


@pytest.mark.parametrize("seed", range(30))
def test_fruit_is_conserved_on_random_belts(seed):
    rng = np.random.default_rng(seed)
    step, lanes = rng.uniform(0.2, 1.2), int(rng.integers(1, 4))
    fruit = lay(30, max(1.2, 2.2 * step), lanes, rng.choice((0.3, 3)), first_x=WIDTH / 2, seed=seed)
    script = stop_and_reverse(step, after=int(rng.integers(5, 40)), back=int(rng.integers(1, 8)))
    outcome = grade(drive(fruit, step, script, jitter=0.03, missed=0.03, seed=seed))
    assert outcome.numbers == list(range(30))


@pytest.mark.parametrize("step", [0.3, 0.8, 1.2])
def test_dropped_frames_lose_no_fruit(step):
    frames = drive(lay(45, 2.6), step)
    assert grade(None if n % 7 in (4, 5) else f for n, f in enumerate(frames)).numbers == list(
        range(45)
    )


def test_a_minute_s_stop_with_jitter_and_misses_gives_one_decision():
    script = [0.5] * 12 + [0] * 1800 + [-0.3] * 5
    assert grade(drive(lay(1, 1, first_x=0), 0.5, script, jitter=0.05, missed=0.2)).numbers == [0]


@pytest.mark.parametrize("step", [0.3, 1.2])
def test_fruit_that_comes_back_into_an_empty_picture_is_not_counted_again(step):
    out_and_back = [step] * round(25 / step) + [-step] * round(19 / step)
    frames = drive(np.array([[100.0, 50], [20, 150], [-1500, 50]]), step, out_and_back)
    assert grade(frames).numbers == [0, 1, 2]


def test_fruit_that_a_reversal_takes_out_of_view_waits_for_its_other_views():
    (decision,) = grade(drive(lay(1, 1, first_x=-40), 0.5, [0.5] * 9 + [-0.5] * 14)).decisions
    assert (decision.views, decision.outlet) == (3, "good")


def test_fruit_seen_only_in_the_first_frame_is_counted():
    assert grade(drive(lay(9, 3, first_x=WIDTH - 25), 1.2)).numbers == list(range(9))


def test_fruit_still_in_view_at_the_end_is_decided():
    assert grade(list(drive(lay(6, 3, first_x=200), 0.3))[:4]).numbers == list(range(6))


def test_a_fruit_that_is_not_found_all_through_a_stop_is_counted_once():
    frames = list(drive(lay(9, 3, first_x=100), 0.5, [0.5] * 14 + [0] * 150))
    for frame in frames[14:164]:
        del frame[4]
    assert grade(frames).numbers == list(range(9))


def test_one_frame_flashes_are_no_fruit():
    rng = np.random.default_rng(0)
    flashes = [
        {0: (rng.choice((150, 370)), rng.uniform(30, 270))} if n % 5 == 1 else {}
        for n in range(200)
    ]
    assert grade(flashes).decisions == []


def test_a_part_of_the_machine_that_looks_like_fruit_is_not_counted():
    frames = ({**frame, 999: (260, 250)} for frame in drive(lay(20, 3, lanes=2, scatter=1), 0.9))
    assert grade(frames).numbers == list(range(20))


@pytest.mark.parametrize(("step", "spacing"), [(1.2, 2.4), (1.0, 1.5), (0.8, 1.6)])
def test_ambiguous_motion_raises_an_alarm_and_nothing_passes_meanwhile(step, spacing):
    outcome = grade(list(drive(lay(150, spacing, first_x=3 * WIDTH), step))[:15])
    assert any("ambiguous" in alarm for alarm in outcome.alarms)
    assert outcome.decisions
    assert all("motion_unsure" in decision.doubts for decision in outcome.decisions)


def test_close_look_alikes_are_followed_once_the_belt_s_speed_is_known():
    outcome = grade(drive(lay(60, 1.5, first_x=-60), 1.0))
    assert outcome.numbers == list(range(60))
    assert not outcome.alarms


@pytest.mark.parametrize("step", [2, 3.5])
def test_overspeed_raises_an_alarm(step):
    assert grade(drive(lay(60, 8, scatter=0.3), step)).alarms


def test_an_overloaded_grader_raises_an_alarm_and_nothing_passes_meanwhile():
    frames = list(drive(lay(90, 3, scatter=1), 0.7))
    outcome = grade(f if n < 20 or n % 3 == 0 else None for n, f in enumerate(frames))
    assert outcome.alarms == {OVERLOAD}
    assert outcome.numbers == list(range(90))
    assert {decision.outlet for decision in outcome.decisions[30:60]} == {"recheck"}


def test_overlapping_fruit_goes_to_recheck():
    outcome = grade(drive(np.array([[0.0, 50], [-24, 52], [0, 150]]), 0.3))
    assert sorted(decision.doubts for decision in outcome.decisions) == [
        (),
        ("doubled",),
        ("doubled",),
    ]


def test_fruit_that_is_never_wholly_in_the_picture_goes_to_recheck():
    (decision,) = grade(drive(np.array([[0.0, 6]]), 0.5)).decisions
    assert (decision.outlet, decision.doubts) == ("recheck", ("partly_seen",))


def test_a_late_decision_goes_to_recheck():
    (decision,) = grade(drive(lay(1, 1, first_x=0), 0.5), lag_s=2.1).decisions
    assert (decision.outlet, decision.doubts) == ("recheck", ("late",))


def test_a_foreign_object_on_the_belt_goes_to_recheck():
    (decision,) = grade(drive(lay(1, 1, first_x=0), 0.5), fruit_probability=0.01).decisions
    assert (decision.outlet, decision.doubts) == ("recheck", ("not_fruit",))


@pytest.mark.parametrize(("views", "faint"), [(1, range(4)), (3, range(3))])
def test_a_rotten_fruit_whose_first_view_is_faint_still_gets_its_decision(views, faint):
    frames = drive(lay(1, 1, first_x=0), 0.5)
    (decision,) = grade(
        frames, BeltConfig(views=views), fruit_probability=0.1, faint=faint
    ).decisions
    assert decision.outlet == "recheck"


def test_the_tracker_s_memory_stays_level():
    assert grade(drive(lay(600, 2.6), 1.2)).most_tracks < 80


def test_a_fruit_that_sticks_and_comes_free_is_counted_once():
    frames = list(drive(lay(20, 3, lanes=2), 0.9))
    places = np.cumsum([0] + [36] * 4 + [0] * 12 + [36] * len(frames))
    frames = ({**frame, 20: (x, 250)} for frame, x in zip(frames, places, strict=False))
    assert grade(frames).numbers == list(range(21))


def test_a_fruit_put_down_near_where_another_left_is_a_new_one():
    first = list(drive(lay(1, 1, first_x=0), 0.5))
    assert grade(first + [{1: (x, 50)} for x in range(420, 600, 20)]).numbers == [0, 1]


@pytest.mark.parametrize("step", [0.2, 0.7, 1.2])
@pytest.mark.parametrize("spacing", [1.3, 2.7])
def test_a_lane_s_decisions_come_in_the_order_of_its_fruit(step, spacing):
    fruit = lay(15, spacing, lanes=1, scatter=0.4)
    scores = [decision.view.score for decision in grade(drive(fruit, step)).decisions]
    assert len(scores) == 15
    assert scores == sorted(scores)
