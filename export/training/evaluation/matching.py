"""Scores the gallery: naming a variety from five photos, and refusing one that it lacks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from edge.decision.gallery import References
from edge.grading.grader import Grader
from edge.grading.variety_teaching import ADVISED_PHOTOS, framings, reference_embeddings
from edge.inspection.views import whole_view
from edge.system.terminal import progress
from edge.types import Floats
from export.training.datasets import Data, open_data
from export.training.evaluation.scores import Result, share
from export.training.items import Item, photo

DRAWS = 20
CANDIDATES_A_VARIETY = 15


def gallery(grader: Grader, data: Data) -> Result:
    judge, rng = grader.judge.varieties, np.random.default_rng(0)
    assert judge.references
    blank = References.none(judge.references.centre)
    candidates = _candidates(grader, open_data(data.root, "train").photos.items, rng)
    queries = []
    for item in progress(data.photos.items, "Matching"):
        view = whole_view(photo(item.path), grader.inspector.side_px)
        evidence = grader.inspector.inspect([view], judge.gallery_models)
        queries.append((item.varieties[0], judge.embeddings(evidence)))

    def taught(chosen: dict[str, Floats], without: str = "") -> References:
        return blank.adding(framings({k: v for k, v in chosen.items() if k != without}))

    limits, right, known, unknown = grader.judge.calibration.gallery, [], [], []

    def is_refused(references: References, embedding: Floats) -> bool:
        match = references.match(embedding, limits.reach)
        return match.similarity < limits.floor or match.stretch > 1

    for _ in range(DRAWS):
        chosen = {name: rng.permutation(rows)[:ADVISED_PHOTOS] for name, rows in candidates.items()}
        full, lacking = taught(chosen), {name: taught(chosen, name) for name in chosen}
        right.append(np.mean([full.match(e).variety == name for name, e in queries]))
        known += [is_refused(full, e) for _, e in queries]
        unknown += [is_refused(lacking.get(name, full), e) for name, e in queries]
    figures = {
        "photos": len(queries),
        "five_photo_accuracy": round(float(np.mean(right)), 3),
        "spread_between_draws": round(float(np.std(right)), 3),
        "known_refused": share(known),
        "refused_when_its_variety_is_left_out": share(unknown),
    }
    return Result(f"gallery: {data.root}", figures)


def _candidates(
    grader: Grader, items: Iterable[Item], rng: np.random.Generator
) -> dict[str, Floats]:
    paths = defaultdict(list)
    for item in items:
        paths[item.varieties[0]].append(item.path)
    return {
        name: np.stack(
            [
                reference_embeddings(grader, photo(some[index]))
                for index in rng.permutation(len(some))[:CANDIDATES_A_VARIETY]
            ]
        )
        for name, some in progress(paths.items(), "Reference photos")
    }
