"""Runs all that needs a GPU, on any machine that has one, and writes down what it finds.

Usage: python benchmarks/gpu.py [--bundle standard|starter|DIR] [--weights DIR] [--out FILE]
It builds and gates the engines, times each with and without CUDA graphs, and counts a belt.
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
from commands import film_usual_belt, grade, installed
from jetson import Found, attempt, require, require_clean_exit, run, write

from edge.runtime.backends import open_runners
from edge.runtime.bundle import Bundle
from edge.runtime.runner import Runner, side_by_side
from edge.settings.config import Config


def build(bundle: Path, options: argparse.Namespace, found: Found) -> None:
    source = (
        "--from",
        options.bundle,
        *(("--weights", options.weights) if options.weights else ()),
    )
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


def count(bundle: Path, fruit: int, found: Found) -> None:
    truth = film_usual_belt(video := bundle.with_name("belt.mp4"), fruit)
    graded = grade(video, "--bundle", bundle)
    found.update(counted=len(graded.lines), frames_per_s=round(truth["frames"] / graded.seconds))
    require(len(graded.lines) == fruit, f"{fruit} fruit passed.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle", default="standard")
    parser.add_argument("--weights", type=Path)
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
            "count": partial(count, bundle, options.fruit),
        }.items():
            result[name] = attempt(step)
            print(f"{name:<9}{result[name]['outcome']:<9}{result[name].get('reason', '')}")
            write(result, options.out)
    print(f"Wrote {options.out}")
    sys.exit(any(step["outcome"] != "passed" for step in result.values()))


if __name__ == "__main__":
    main()
