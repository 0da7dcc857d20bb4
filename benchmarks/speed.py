"""Times the whole line, from start-up to the last durable record, and the photo command.

Usage: python benchmarks/speed.py [--bundle DIR]
"""

import statistics
import sys
import tempfile
from pathlib import Path

import cv2
from commands import edge_grade, film, grade

REPEATS = 3
OPTIONS = sys.argv[1:]


def time_line(video: Path) -> None:
    config = video.with_suffix(".yaml")
    config.write_text("simulator: {stops: false, spacing_diameters: 1.8, seed: 1}")
    truth = film(video, "--config", config, "--fruit", 600)
    film_s = truth["frames"] / truth["fps"]
    print(
        f"1280x720, {film_s:.0f} s at {truth['fps']:g} frames/s, "
        f"{truth['count'] / film_s:.1f} fruit/s"
    )
    for name, extra in (
        ("headless", ()),
        ("overlay to a file", ("--out", video.with_stem("shown"))),
    ):
        runs = [grade(video, *extra, *OPTIONS) for _ in range(REPEATS)]
        seconds = statistics.median(run.seconds for run in runs)
        print(
            f"  {name}: {truth['frames'] / seconds:.0f} frames/s, {film_s / seconds:.1f}x real "
            f"time, {max(run.peak_mb for run in runs):.0f} MB, {len(runs[0].lines)} fruit"
        )


def time_photos(video: Path) -> None:
    _, frame = cv2.VideoCapture(str(video)).read()
    for size, count in (((1280, 720), 1), ((1280, 720), 100), ((9248, 5200), 1)):
        photo = video.with_suffix(".jpg")
        cv2.imwrite(str(photo), cv2.resize(frame, size))
        runs = [edge_grade("image", *[photo] * count, "--json", *OPTIONS) for _ in range(REPEATS)]
        print(
            f"{count} x {size[0]}x{size[1]} with {len(runs[0].lines[0]['fruits'])} fruit: "
            f"{statistics.median(run.seconds for run in runs):.1f} s, {runs[0].peak_mb:.0f} MB"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        time_line(Path(scratch, "belt.mp4"))
        time_photos(Path(scratch, "belt.mp4"))
