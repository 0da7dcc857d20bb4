"""Times each command and interface on small and large inputs, as whole processes.

Usage: python benchmarks/wide.py [photos] [videos] [gallery] [records] [export] [cameras] [standard]
"""

import json
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from commands import (
    STARTER,
    Measured,
    edge_grade,
    film,
    film_usual_belt,
    grade,
    installed,
    measure,
    serving,
)

from edge.media.pictures import write_picture
from edge.parity.samples import simulated_samples

RECORDS, LOTS = 5_000_000, 10


def show(what: str, run: Measured, more: str = "") -> None:
    print(f"{what}: {run.seconds:.1f} s, {run.peak_mb:.0f} MB{more}", flush=True)


def single_fruit(folder: Path, count: int) -> Path:
    """No two alike."""
    crops, rng = simulated_samples().crops, np.random.default_rng(count)
    for number in range(count):
        tinted = cv2.add(crops[number % len(crops)], (*rng.integers(0, 20, 3).tolist(), 0))
        write_picture(folder / f"{count}" / f"{number}.jpg", tinted)
    return folder / f"{count}"


def photos(folder: Path) -> None:
    for count in (1, 1000, 10_000):
        run = edge_grade(
            "image", single_fruit(folder, count), "--json", "--state", folder, *STARTER
        )
        show(f"{count} photos of one fruit", run)
    film_usual_belt(folder / "belt.mp4", fruit=30, seed=41)
    _, frame = cv2.VideoCapture(str(folder / "belt.mp4")).read()
    for size, count in (((1280, 720), 1), ((1280, 720), 100), ((9248, 5200), 1)):
        write_picture(photo := folder / "belt.jpg", cv2.resize(frame, size))
        run = edge_grade("image", *[photo] * count, "--json", "--state", folder, *STARTER)
        show(f"{count} of {size[0]}x{size[1]} with {len(run.lines[0]['fruits'])} fruit", run)


def videos(folder: Path) -> None:
    def time_video(what: str, truth: dict) -> None:
        run = grade(video)
        frames, fruit = (truth[name] / run.seconds for name in ("frames", "count"))
        rates = f"{frames:.0f} frames/s, {fruit:.0f} fruit/s"
        show(what, run, f"; {rates}; {len(run.lines)} of {truth['count']}")

    video = folder / "belt.mp4"
    for width, height in ((854, 480), (1280, 720), (1920, 1080), (3840, 2160)):
        time_video(f"{width}x{height}", film_usual_belt(video, 300, 42, width=width, height=height))
    for in_view, lanes, spacing, fruit in ((1, 1, 10, 30), (10, 3, 3, 300), (100, 8, 1.3, 3000)):
        belt = ("--lanes", lanes, "--spacing", spacing, "--fruit", fruit, "--seed", 43)
        time_video(f"About {in_view} fruit a frame", film(video, *belt))


def gallery(folder: Path) -> None:
    truth = film_usual_belt(video := folder / "belt.mp4", fruit=300, seed=44)
    for count in (10, 1000, 10_000):
        state, taught = (
            ("--state", folder / f"state-{count}", *STARTER),
            single_fruit(folder, count),
        )
        show(f"Teaching {count} photos", edge_grade("teach", "Quince", taught, *state))
        show("  then one photo", edge_grade("image", taught / "0.jpg", *state))
        show(f"  then {truth['count']} fruit on a belt", grade(video, *state))


def records(folder: Path) -> None:
    """Real records, repeated with diameters spread as a large lot's are. The last lot is open."""
    edge_grade("calibrate-size", "--ball-mm", 70, "--state", folder)
    film(folder / "belt.mp4", "--fruit", 100)
    for lot in range(1, LOTS + 1):
        edge_grade("lot", "open", "--simulated", "--recipe", "eu-oranges", "--state", folder)
        if lot == 1:
            grade(folder / "belt.mp4")
        with closing(sqlite3.connect(folder / "records.sqlite")) as db, db:
            columns = [row[1] for row in db.execute("PRAGMA table_info(fruit)")][1:]
            spread = {"lot": str(lot), "diameter_mm": "45 + abs(random() % 600) / 10.0"}
            copied = ", ".join(spread.get(name, name) for name in columns)
            while (
                missing := lot * RECORDS // LOTS
                - db.execute("SELECT max(id) FROM fruit").fetchone()[0]
            ):
                db.execute(f"INSERT INTO fruit SELECT NULL, {copied} FROM fruit LIMIT {missing}")
    print(f"{RECORDS:,} records: {(folder / 'records.sqlite').stat().st_size / 1e6:.0f} MB")
    show("lots", edge_grade("lots", "--state", folder))
    for options in (("html",), ("json", "--recipe", "eu-lemons"), ("csv",)):
        run = edge_grade("report", "--state", folder, "--format", *options)
        show(f"report of {RECORDS // LOTS:,} fruit, {' '.join(options)}", run)
    show("totals", edge_grade("totals", "--simulated", "--state", folder))
    show("backup", edge_grade("backup", folder / "backup.zip", "--state", folder))
    with serving(folder, simulator={"fruit": 5000}) as client:
        report = f"lots/{LOTS}/report"
        for path in (
            "status",
            "status",
            "lots",
            "lots/1/fruit",
            "fruit/7",
            "lots/1/review",
            "lots/totals",
            "setup/readings",
            report,
            f"{report}?format=csv",
        ):
            started_s = time.monotonic()
            client.get(f"/api/{path}").raise_for_status()
            print(f"/api/{path}, while grading: {(time.monotonic() - started_s) * 1000:.0f} ms")
        started_s, tried = time.monotonic(), {"name": "tried", "strictness": 2}
        client.post(f"/api/lots/{LOTS}/trial", json=tried).raise_for_status()
        print(f"A recipe's trial, while grading: {(time.monotonic() - started_s) * 1000:.0f} ms")


def export(folder: Path) -> None:
    for target in ("cpu", "cuda", "cuda"):
        run = measure(
            installed("edge-export"),
            "--target",
            target,
            "--from",
            "starter",
            "--out",
            folder / target,
        )
        show(f"edge-export --target {target}", run, f"; exit status {run.status}")


def cameras(folder: Path) -> None:
    for count in (1, 2, 4):
        (own := folder / f"{count}").mkdir()
        belt = {"cameras": count, "camera_offset": 0.3, "fruit": 100, "stops": False, "seed": 45}
        (own / "belt.yaml").write_text(json.dumps({"simulator": belt}))
        edge_grade("simulate", "--out", own / "belt.mp4", "--config", own / "belt.yaml")
        line = ["--state", own, *chain(*(("--source", one) for one in sorted(own.glob("*.mp4"))))]
        if count > 1:
            show(f"Aligning {count} cameras", edge_grade("align", *line))
        run = edge_grade("run", "--headless", "--json", *line)
        show(f"Grading with {count}", run, f"; {len(run.lines)} of 100")


def standard(folder: Path) -> None:
    """Lessons and what goes with them, with the standard bundle."""
    for count in (50, 500):
        state, good = ("--state", folder / f"state-{count}"), single_fruit(folder, count)
        show(f"A lesson of {count}", edge_grade("teach", "apple", good, "--grade", "good", *state))
        show("  lessons", edge_grade("lessons", *state))
        show("  then one photo", edge_grade("image", good / "0.jpg", *state))
        show("  backup", edge_grade("backup", folder / f"{count}.zip", *state))
        show("  lesson remove", edge_grade("lesson", "remove", 1, *state))


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (photos, videos, gallery, records, export, cameras, standard)
    }
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
