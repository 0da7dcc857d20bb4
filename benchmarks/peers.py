"""Times the whole line beside its peers, on the same videos, and prints the ratios.

Usage: python benchmarks/peers.py CUTOUTS [--gpu] [--line BUNDLE] [--rounds 3] [--fruit 600]
CUTOUTS is a folder of fruit on white. Each program is a process of its own, timed from its start to
its end. They take turns.
"""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from commands import film_usual_belt, grade, installed, measure_or_exit
from peer_export import engine_for_ultralytics, export_for_ultralytics

PROGRAMS = Path(__file__).with_name("peer_programs.py")
BUNDLES = ("standard", "starter")
MAX_MISCOUNT = 0.02
# For B's trials, and for the programs with full-size models: A, and the profile line.
SHORT_FRUIT = 100


def peer(*arguments: object) -> tuple[dict, float]:
    run = measure_or_exit(sys.executable, PROGRAMS, *arguments)
    return run.lines[-1], run.seconds


def with_engines(name: str, folder: Path) -> Path:
    order = ("--target", "cuda", "--from", name, "--out", folder / name)
    measure_or_exit(installed("edge-export"), *order)
    return folder / name


def best_of_b(trial: Path, bundle: object, *, gpu: bool) -> tuple[object, ...]:
    """The fastest export, frame stride and runtime with which its tracker counts about right."""
    tried = {}

    def attempt(exported: Path, stride: int, runtime: str) -> None:
        found, seconds = peer("b", trial, bundle, exported, stride, runtime)
        print(f"B, {exported.name}, stride {stride}, {runtime}: {seconds:.1f} s, {found}")
        if stride == 1 or abs(found["fruit"] / SHORT_FRUIT - 1) <= MAX_MISCOUNT:
            tried[exported, stride, runtime] = seconds

    if gpu:
        exports = [engine_for_ultralytics(trial.parent)]
    else:
        exports = [export_for_ultralytics(trial.parent, int8=int8) for int8 in (False, True)]
    for exported in exports:
        for stride in (1, 2):
            attempt(exported, stride, "tensorrt" if gpu else "openvino")
    if not gpu:
        attempt(*min(tried, key=tried.get)[:2], "onnxruntime")
    return min(tried, key=tried.get)


def main(
    folder: Path, cutouts: Path, line_bundle: Path | None, rounds: int, fruit: int, *, gpu: bool
) -> None:
    video, short = folder / "belt.mp4", folder / "short.mp4"
    truth = film_usual_belt(video, fruit, photos=cutouts)
    short_frames = film_usual_belt(short, SHORT_FRUIT, seed=2, photos=cutouts)["frames"]
    bundles = {name: with_engines(name, folder) if gpu else name for name in BUNDLES}
    b_settings = best_of_b(short, bundles["standard"], gpu=gpu)
    frames, rates, notes = truth["frames"], defaultdict(list), {}
    ours = {name: (frames, video, "--bundle", bundle) for name, bundle in bundles.items()}
    pairs = [("standard", "B"), ("standard", "C"), ("starter", "C")]
    if line_bundle:
        ours["line"] = (short_frames, short, "--bundle", line_bundle)
        pairs.append(("line", "A"))
    for _ in range(rounds):
        for name, (length, *arguments) in ours.items():
            run = grade(*arguments)
            rates[name].append(length / run.seconds)
            notes[name] = f"{len(run.lines)} fruit, {run.peak_mb:.0f} MB"
        if line_bundle:
            rates["A"].append(peer("a", short)[0]["frames_per_s"])
        found, seconds = peer("b", video, bundles["standard"], *b_settings)
        rates["B"].append(frames / seconds)
        notes["B"] = f"{found['fruit']} fruit"
        rates["C"].append(frames / peer("c", video)[1])
    print(f"{frames} frames of 1280x720 and {truth['count']} fruit; frames a second:")
    medians = {name: statistics.median(measured) for name, measured in rates.items()}
    for name, measured in rates.items():
        spread = f"({min(measured):.4g} to {max(measured):.4g})"
        print(f"  {name:<10}{medians[name]:8.4g} {spread}  {notes.get(name, '')}")
    for name, other in pairs:
        print(f"{name}: {medians[name] / medians[other]:.2f}x {other}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cutouts", type=Path)
    parser.add_argument("--gpu", action="store_true", help="with TensorRT engines, for B too")
    parser.add_argument("--line", type=Path, help="a bundle of the profile line, for peer A")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--fruit", type=int, default=600)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sizes = options.rounds, options.fruit
        main(Path(scratch), options.cutouts, options.line, *sizes, gpu=options.gpu)
