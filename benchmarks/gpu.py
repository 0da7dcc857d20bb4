"""Runs all that needs a GPU, on any machine that has one, and writes down what it finds.

Usage: python benchmarks/gpu.py [--bundle standard|starter|DIR] [--photos DIR] [--cutouts DIR]
It builds and gates the engines, times each with and without CUDA graphs, counts a belt, and times
decisions on it in real time. With --photos, it compares the engines' decisions with the CPU's.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from commands import edge_grade, film_usual_belt, grade, installed
from jetson import Found, SkippedError, attempt, require, require_clean_exit, run, write
from live import WATCH_S, time_decisions

from edge.runtime.backends import open_runners
from edge.runtime.bundle import Bundle
from edge.runtime.runner import Runner, side_by_side
from edge.settings.config import Config

LABELS = ("kind", "variety", "grade", "outlet")
MIN_ALIKE = 0.98


def weights_of(options: argparse.Namespace) -> tuple[object, ...]:
    return ("--weights", options.weights) if options.weights else ()


def build(bundle: Path, options: argparse.Namespace, found: Found) -> None:
    source = ("--from", options.bundle, *weights_of(options))
    exported = run(found, installed("edge-export"), "--target", "cuda", "--out", bundle, *source)
    found["output"] = exported.out.splitlines()
    require_clean_exit(exported)
    manifest = Bundle.open(bundle).manifest
    found["tensorrt"] = str(manifest.engines)
    require(all(model.engine.parity for model in manifest.models), "No GPU could run the engines.")


def run_once(runner: Runner, count: int = 1) -> None:
    runner.run(np.zeros((count, *runner.shapes.usual[1:]), np.uint8))


def time_engines(bundle: Path, repeats: int, found: Found) -> None:
    def median_ms(work: partial) -> float:
        return round(statistics.median(timeit.repeat(work, number=1, repeat=repeats)) * 1000, 3)

    for way, graphs in (("plain_ms", False), ("graphs_ms", True)):
        with open_runners(Bundle.open(bundle), Config(cuda_graphs=graphs)) as runners:
            found[way] = {
                f"{name} x{count}": median_ms(partial(run_once, runner, count))
                for name, runner in runners.items()
                for count in {1, runner.shapes.usual[0]}
            }
            together = partial(lambda all_: list(side_by_side(run_once, all_)), runners.values())
            found[way]["all x1, side by side"] = median_ms(together)
            found["graphs"] = {name: runner.engine.graphs for name, runner in runners.items()}
    require(all(found["graphs"].values()), "Some CUDA graphs failed their proof.")


def count(bundle: Path, fruit: int, cutouts: Path | None, found: Found) -> None:
    truth = film_usual_belt(video := bundle.with_name("belt.mp4"), fruit, photos=cutouts)
    graded = grade(video, "--bundle", bundle)
    found.update(counted=len(graded.lines), frames_per_s=round(truth["frames"] / graded.seconds))
    require(len(graded.lines) == fruit, f"{fruit} fruit passed.")


def time_live(bundle: Path, fruit: int, found: Found) -> None:
    video, watch_s = bundle.with_name("belt.mp4"), min(WATCH_S, fruit / 12)
    found["figures"] = time_decisions(video, watch_s, bundle=str(bundle))


def compare_photos(bundle: Path, options: argparse.Namespace, found: Found) -> None:
    if not options.photos:
        raise SkippedError("No --photos.")
    (plain := bundle.with_name("plain.yaml")).write_text("cpu: onnxruntime")
    common = ("image", options.photos, "--json", "--state", bundle.parent, "--config", plain)
    engines = edge_grade(*common, "--bundle", bundle)
    source = edge_grade(*common, "--bundle", options.bundle, *weights_of(options))
    photos = [
        [sorted(one["fruits"], key=lambda fruit: fruit["box"]) for one in both]
        for both in zip(engines.lines, source.lines, strict=True)
    ]
    as_many = [both for both in photos if len(both[0]) == len(both[1])]
    pairs = [pair for both in as_many for pair in zip(*both, strict=True)]
    alike = {label: sum(a[label] == b[label] for a, b in pairs) for label in LABELS}
    found.update(photos=len(photos), with_as_many_fruit=len(as_many), fruit=len(pairs), alike=alike)
    found.update(engines_s=round(engines.seconds, 1), cpu_s=round(source.seconds, 1))
    require(len(as_many) >= MIN_ALIKE * len(photos), "The engines find other fruit.")
    require(min(alike.values()) >= MIN_ALIKE * len(pairs), "The engines decide otherwise.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle", default="standard")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--photos", type=Path, help="real photos of fruit")
    parser.add_argument("--cutouts", type=Path, help="fruit on white, in place of drawn fruit")
    parser.add_argument("--out", type=Path, default=Path("runs/gpu.json"))
    parser.add_argument("--fruit", type=int, default=600)
    parser.add_argument("--repeats", type=int, default=200)
    options, result = parser.parse_args(), {}
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, "bundle")
        for name, step in {
            "build": partial(build, bundle, options),
            "engines": partial(time_engines, bundle, options.repeats),
            "count": partial(count, bundle, options.fruit, options.cutouts),
            "live": partial(time_live, bundle, options.fruit),
            "photos": partial(compare_photos, bundle, options),
        }.items():
            result[name] = attempt(step)
            print(f"{name:<9}{result[name]['outcome']:<9}{result[name].get('reason', '')}")
            write(result, options.out)
    print(f"Wrote {options.out}")
    sys.exit(any(step["outcome"] == "failed" for step in result.values()))


if __name__ == "__main__":
    main()
