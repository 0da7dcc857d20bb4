"""Times the whole line beside its peers, on the same videos and on the CPU, and prints the ratios.

Usage: python benchmarks/peers.py [--line BUNDLE] [--rounds 3] [--peers ABC]
Each program is a process of its own, timed from its start to its end. They take turns.
"""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from commands import film_usual_belt, grade, measure
from peer_export import export_for_ultralytics

PROGRAMS = Path(__file__).with_name("peer_programs.py")
MAX_MISCOUNT = 0.02
# For B's trials, and for the programs with full-size models: A, and the profile line.
SHORT_FRUIT = 150


def peer(*arguments: object) -> tuple[dict, float]:
    run = measure(sys.executable, PROGRAMS, *arguments)
    if run.status:
        sys.exit(run.log)
    return run.lines[-1], run.seconds


def best_of_b(trial: Path) -> tuple[Path, int]:
    """The fastest export and frame stride with which its tracker still counts about right."""
    tried = {}
    for int8 in (False, True):
        exported = export_for_ultralytics(trial.parent, int8=int8)
        for stride in (1, 2):
            found, seconds = peer("b", trial, exported, stride)
            print(f"B, {exported.name}, stride {stride}: {seconds:.1f} s, {found['fruit']} fruit")
            if stride == 1 or abs(found["fruit"] / SHORT_FRUIT - 1) <= MAX_MISCOUNT:
                tried[exported, stride] = seconds
    return min(tried, key=tried.get)


def main(folder: Path, line_bundle: Path | None, rounds: int, peers: str) -> None:
    video, short = folder / "belt.mp4", folder / "short.mp4"
    truth, short_truth = film_usual_belt(video), film_usual_belt(short, SHORT_FRUIT, seed=2)
    frames, rates, notes = truth["frames"], defaultdict(list), {}
    b_settings = best_of_b(short) if "B" in peers else ()
    ours = {"edge-grade": (frames, video)}
    if line_bundle:
        ours["edge-grade, line"] = (short_truth["frames"], short, "--bundle", line_bundle)
    for _ in range(rounds):
        for name, (length, *arguments) in ours.items():
            run = grade(*arguments)
            rates[name].append(length / run.seconds)
            notes[name] = f"{len(run.lines)} fruit, {run.peak_mb:.0f} MB"
        if "A" in peers:
            rates["A"].append(peer("a", short)[0]["frames_per_s"])
        if "B" in peers:
            found, seconds = peer("b", video, *b_settings)
            rates["B"].append(frames / seconds)
            notes["B"] = f"{found['fruit']} fruit"
        if "C" in peers:
            rates["C"].append(frames / peer("c", video)[1])
    print(f"{frames} frames of 1280x720 and {truth['count']} fruit; frames a second:")
    medians = {name: statistics.median(measured) for name, measured in rates.items()}
    for name, measured in rates.items():
        spread = f"({min(measured):.4g} to {max(measured):.4g})"
        print(f"  {name:<18}{medians[name]:8.4g} {spread}  {notes.get(name, '')}")
    for name in ours:
        ratios = (f"{medians[name] / medians[other]:.1f}x {other}" for other in peers)
        print(f"{name}: {', '.join(ratios)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--line", type=Path, help="a bundle of the profile line, for peer A")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peers", choices=["ABC", "BC", "A", "B", "C"], default="ABC")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), options.line, options.rounds, options.peers)
