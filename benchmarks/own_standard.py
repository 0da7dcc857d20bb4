"""Prints the figures for teaching grades and for replaying a lot, through the commands and the API.

Usage: python benchmarks/own_standard.py PHOTOS [--split val|test]
Lessons come from the train split. Tune on val, and only report test.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from commands import edge_grade
from real_fruit import share

from edge.media.pictures import pictures_in
from edge.recipes import load_recipe
from edge.reports.counts import LotCounts
from edge.reports.replay import Replay, fruit_tables
from edge.store.records import Records

DRAWS, LARGE_LOT = 3, 100_000


def outlets(folder: Path, state: Path, kind: str) -> list[str]:
    """Of each photo's main fruit. A photo in which none is found does not pass."""
    graded = edge_grade("image", folder, "--variety", kind, "--state", state, "--json").lines
    mains = (max(line["fruits"], key=lambda f: f["score"], default={}) for line in graded)
    return [main.get("outlet", "none") for main in mains]


def print_teaching(photos: Path, split: str, scratch: Path) -> None:
    print("| Set | Taught from | Bad caught | Good passed | Teaching |\n" + "|---" * 5 + "|")
    for kind in ("lemon", "tomato"):
        folder, scores = photos / f"quality_{kind}", {}
        for draw in range(DRAWS):
            rng, state, took_s = np.random.default_rng(draw), scratch / f"{kind}-{draw}", 0.0
            steps = (("Nothing", "", 0), ("40 good", "good", 40), ("And 10 bad", "bad", 10))
            for name, grade, count in steps[draw > 0 :]:
                if count:
                    some = rng.choice(
                        [*pictures_in(folder / "train" / grade)], count, replace=False
                    )
                    took_s += edge_grade(
                        "teach", kind, *some, "--grade", grade, "--state", state
                    ).seconds
                caught, passed, _ = scores.get(name, ([], [], 0))
                caught += [one != "good" for one in outlets(folder / split / "bad", state, kind)]
                passed += [one == "good" for one in outlets(folder / split / "good", state, kind)]
                scores[name] = caught, passed, took_s
        for name, (caught, passed, took_s) in scores.items():
            print(f"| {kind} | {name} | {share(caught)} | {share(passed)} | {took_s:.0f} s |")


def print_replay(state: Path) -> None:
    """A simulated lot of apples, copied until it is large."""
    apples = {"simulator": {"variety": "Granny-Smith", "stops": False}, "recipe": "eu-apples"}
    (config := state.with_suffix(".yaml")).write_text(json.dumps(apples))
    edge_grade("calibrate-size", "--ball-mm", 70, "--state", state)
    edge_grade("run", "--config", config, "--state", state, "--headless")
    with closing(Records(state)) as records:
        columns = ", ".join(name for name in records.fruit(1) if name != "id")
        while missing := LARGE_LOT - records.lots()[0]["fruit"]:
            records.change(
                f"INSERT INTO fruit ({columns}) SELECT {columns} FROM fruit LIMIT ?", missing
            )
        strict = load_recipe("eu-apples", state).model_copy(update={"strictness": 2})
        started_s, counts = time.perf_counter(), LotCounts(records.lot(1))
        for table in fruit_tables(records, counts.lot, Replay(strict)):
            counts.add_replayed(table)
        print(f"\n{counts.whole.fruit:,} fruit replay in {time.perf_counter() - started_s:.2f} s.")
    for form, more in (("html", ()), ("html", ("--recipe", "eu-apples")), ("csv", ())):
        took_s = edge_grade("report", "--format", form, *more, "--state", state).seconds
        print(f"edge-grade report --format {form} {' '.join(more)}: {took_s:.2f} s")
    print(
        f"edge-grade totals: {edge_grade('totals', '--simulated', '--state', state).seconds:.2f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--split", choices=("val", "test"), default="val")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_teaching(options.photos, options.split, Path(scratch))
        print_replay(Path(scratch, "large"))
