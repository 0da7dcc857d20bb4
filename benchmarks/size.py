"""Measures simulated fruit of each kind against its true diameter at the equator.

Usage: python benchmarks/size.py
"""

import tempfile
from pathlib import Path

import numpy as np
from commands import edge_grade, film, grade

from edge.simulator.drawn import KINDS

FRUIT, LANES, HEIGHT_PX = 60, 3, 720

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        video = Path(scratch, "belt.mp4")
        edge_grade("calibrate-size", "--ball-mm", 70, "--state", scratch)
        for seed, variety in enumerate(KINDS, start=1):
            truth = film(video, "--variety", variety, "--fruit", FRUIT, "--seed", seed)["fruits"]
            # A lane's decisions come in the order of its fruit.
            graded = sorted(
                grade(video, "--variety", variety).lines,
                key=lambda f: sum(f["box"][1::2]) * LANES // HEIGHT_PX // 2,
            )
            pairs = zip(graded, sorted(truth, key=lambda fruit: fruit["lane"]), strict=True)
            errors = np.array(
                [f["diameter_mm"] - t["diameter_mm"] for f, t in pairs if f["diameter_mm"]]
            )
            print(
                f"{variety}: {len(errors)} of {FRUIT} measured, {(abs(errors) <= 1).sum()} "
                f"within 1 mm; mean {errors.mean():+.2f} mm, worst {abs(errors).max():.2f} mm",
                flush=True,
            )
