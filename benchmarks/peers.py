"""Times the whole line beside its peers, on one video and on the CPU, and prints the ratios.

Usage: python benchmarks/peers.py [--line BUNDLE] [--rounds 3]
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


def peer(*arguments: object) -> tuple[dict, float]:
    run = measure(sys.executable, PROGRAMS, *arguments)
    if run.status:
        sys.exit(run.log)
    return run.lines[-1], run.seconds


def best_of_b(folder: Path) -> tuple[Path, int]:
    """The fastest export and frame stride with which its tracker still counts about right."""
    truth, tried = film_usual_belt(folder / "trial.mp4", fruit=150, seed=2), {}
    for int8 in (False, True):
        exported = export_for_ultralytics(folder, int8=int8)
        for stride in (1, 2):
            found, seconds = peer("b", folder / "trial.mp4", exported, stride)
            print(f"B, {exported.name}, stride {stride}: {seconds:.1f} s, {found['fruit']} of 150")
            if stride == 1 or abs(found["fruit"] / truth["count"] - 1) <= MAX_MISCOUNT:
                tried[exported, stride] = seconds
    return min(tried, key=tried.get)


def main(folder: Path, line_bundle: Path | None, rounds: int) -> None:
    video, b_settings = folder / "belt.mp4", best_of_b(folder)
    truth, rates, notes = film_usual_belt(video), defaultdict(list), {}
    frames = truth["frames"]
    ours = {"edge-grade": ()} | (
        {"edge-grade, line": ("--bundle", line_bundle)} if line_bundle else {}
    )
    for _ in range(rounds):
        for name, options in ours.items():
            run = grade(video, *options)
            rates[name].append(frames / run.seconds)
            notes[name] = f"{len(run.lines)} fruit, {run.peak_mb:.0f} MB"
        found, seconds = peer("b", video, *b_settings)
        rates["B"].append(frames / seconds)
        notes["B"] = f"{found['fruit']} fruit"
        rates["C"].append(frames / peer("c", video)[1])
        rates["A"].append(peer("a", video)[0]["frames_per_s"])
    print(f"{frames} frames of 1280x720 and {truth['count']} fruit; frames a second:")
    medians = {name: statistics.median(measured) for name, measured in rates.items()}
    for name, measured in rates.items():
        spread = f"({min(measured):.4g} to {max(measured):.4g})"
        print(f"  {name:<18}{medians[name]:8.4g} {spread}  {notes.get(name, '')}")
    for name in ours:
        ratios = (f"{medians[name] / medians[other]:.1f}x {other}" for other in "ABC")
        print(f"{name}: {', '.join(ratios)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--line", type=Path, help="a bundle of the profile line, for peer A")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), options.line, options.rounds)
