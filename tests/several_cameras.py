"""Runs the real line over several simulated cameras, on the belt's own clock."""

from edge.grading.grader import open_grader
from edge.settings.config import Config
from tests.belt_time import by_lane, frames_of
from tests.line import Line


def line_of(cameras=2, offset=0.4, mirrored=True, placed=True, belt=None, width=800, **simulator):
    places = {
        number: {"offset": (number - 1) * offset, "mirrored": mirrored}
        for number in range(2, cameras + 1)
    }
    return Config(
        belt={"direction": "right", "lanes": 3} | (belt or {}),
        camera={"width": width, "height": width * 9 // 16},
        cameras=places if placed else {},
        simulator={"cameras": cameras, "camera_offset": offset, "camera_mirrored": mirrored}
        | simulator,
    )


def graded(config, out=None, out_s=(0, 0)):
    """The belt and the line that graded it. The camera `out` is silent for `out_s`."""
    belt, frames = frames_of(config)
    with open_grader(config) as grader:
        line, was_out = Line(grader, config), False
        for frame in frames:
            if frame.camera == out and out_s[0] <= frame.time_s < out_s[1]:
                was_out = True
            else:
                line.step(frame, after_break=was_out and frame.camera == out)
                was_out &= frame.camera != out
        line.finish()
    return belt, line


def one_sided_defects(cameras, **simulator):
    """Of bad fruit that shows it to one side only, how many are kept from good, and of how many."""
    config = line_of(grade="bad", one_sided=True, rolling=0, **simulator)
    belt, line = graded(config if cameras > 1 else config.model_copy(update={"source": "first"}))
    outlets = [one.decision.outlet for _, one in by_lane(belt, line.decided)]
    return len(outlets) - outlets.count("good"), len(outlets)
