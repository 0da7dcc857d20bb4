"""Compares the defaults with unoptimised FP32, on belts and on photos whose truth is known.

Usage: python benchmarks/fidelity.py DATA SPLIT
DATA holds cutouts_lemon/SPLIT/GRADE/, cutouts_grocery/VARIETY.jpg and variety_grocery/SPLIT/.
"""

import sys
import tempfile
from pathlib import Path

from commands import STARTER, edge_grade, film, grade

PLAIN = "{cpu: onnxruntime, belt: {lanes: 3, skip_frames: false, variety_views: 3}}"
USUAL = "{belt: {lanes: 3}}"
FRUIT = 600


def describe(pairs: list[tuple[dict, dict]]) -> str:
    """Each pair is what was found and what is true."""

    def share(holds) -> str:
        return f"{sum(holds(*pair) for pair in pairs) / len(pairs):.1%}"

    parts = [
        f"{label} {share(lambda found, true, label=label: found[label] == true[label])}"
        for label in pairs[0][1]
    ]
    parts.append(f"recheck {share(lambda found, _: found['outlet'] == 'recheck')}")
    if "grade" in pairs[0][1]:
        passed = sum(found["outlet"] == "good" != true["grade"] for found, true in pairs)
        parts.append(f"{passed} wrongly passed as good")
    return ", ".join(parts)


def on_belt(folder: Path, name: str, truth_of, *options: object) -> None:
    truth = film(folder / "belt.mp4", "--fruit", FRUIT, "--seed", 31, *options)["fruits"]
    true = [truth_of(one) for one in sorted(truth, key=lambda one: one["lane"])]
    for settings in ("plain", "usual"):
        lines = grade(folder / "belt.mp4", "--config", folder / f"{settings}.yaml", *STARTER).lines
        found = sorted(lines, key=lambda one: one["lane"])
        print(f"{name}, {settings}: {describe(list(zip(found, true, strict=True)))}", flush=True)


def on_photos(folder: Path, photos: Path, label: str) -> None:
    for settings in ("plain", "usual"):
        options = ("--whole", "--json", "--state", folder, "--config", folder / f"{settings}.yaml")
        lines = edge_grade("image", photos, *options, *STARTER).lines
        pairs = [(one["fruits"][0], {label: Path(one["file"]).parent.name}) for one in lines]
        print(f"{len(pairs)} photos, {settings}: {describe(pairs)}", flush=True)


def main(data: Path, split: str, folder: Path) -> None:
    (folder / "plain.yaml").write_text(PLAIN)
    (folder / "usual.yaml").write_text(USUAL)
    on_photos(folder, data / "variety_grocery" / split, "variety")
    lemons, grocery = data / "cutouts_lemon" / split, data / "cutouts_grocery"
    on_belt(
        folder, "Lemons", lambda one: {"grade": Path(one["photo"]).parent.name}, "--photos", lemons
    )
    on_belt(
        folder, "Grocery", lambda one: {"variety": Path(one["photo"]).stem}, "--photos", grocery
    )
    on_belt(folder, "Drawn", lambda one: {label: one[label] for label in ("variety", "grade")})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), sys.argv[2], Path(scratch))
