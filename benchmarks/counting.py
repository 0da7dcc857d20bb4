"""Counts simulated fruit made of real cut-outs, lane by lane, against the ground truth.

Usage: python benchmarks/counting.py CUTOUTS...   (pictures, or folders of them)
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from commands import film, grade

from edge.media.pictures import pictures_in

FRUIT, LANES, HEIGHT_PX = 1000, 3, 720
# Direction, diameters a frame, least spacing in diameters, and whether the spacing is irregular.
BELTS = (
    ("right", 1.2, 2.5, True),
    ("left", 1.2, 2.5, False),
    ("left", 0.8, 1.7, True),
    ("right", 0.4, 1.2, False),
)


def main() -> None:
    given = [Path(name).resolve() for name in sys.argv[1:]] or sys.exit(__doc__)
    pictures = [p for path in given for p in (pictures_in(path) if path.is_dir() else [path])]
    exact = True
    with tempfile.TemporaryDirectory() as scratch:
        cutouts, video, config = (Path(scratch, n) for n in ("cutouts", "belt.mp4", "belt.yaml"))
        cutouts.mkdir()
        for number, picture in enumerate(pictures):
            (cutouts / f"{number}{picture.suffix}").symlink_to(picture)
        for seed, (direction, step, spacing, irregular) in enumerate(BELTS):
            config.write_text(
                f"simulator: {{direction: {direction}, step_diameters: {step}, lanes: {LANES}, "
                f"spacing_diameters: {spacing}, irregular: {irregular}, seed: {seed}}}"
            )
            truth = film(video, "--config", config, "--fruit", FRUIT, "--photos", cutouts)
            run = grade(video)
            expected = Counter(fruit["lane"] for fruit in truth["fruits"])
            middles_px = ((fruit["box"][1] + fruit["box"][3]) / 2 for fruit in run.lines)
            counted = Counter(int(middle * LANES / HEIGHT_PX) for middle in middles_px)
            exact &= counted == expected
            print(
                f"{direction}, {step} diameters a frame, {spacing} apart: {len(run.lines)} of "
                f"{FRUIT}; lanes {'exact' if counted == expected else 'WRONG'}; "
                f"{run.log.count('ALARM')} alarms",
                flush=True,
            )
    sys.exit(not exact)


if __name__ == "__main__":
    main()
