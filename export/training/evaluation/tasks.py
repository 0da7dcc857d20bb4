"""Works out which of a bundle's models a data set can score."""

from __future__ import annotations

from collections.abc import Iterator

from edge.errors import InputError
from edge.grading.grader import Grader
from export.training.datasets import Data
from export.training.evaluation import classifying, finding, matching, transfer
from export.training.evaluation.scores import Result


def evaluate_on(grader: Grader, data: Data) -> Iterator[Result]:
    manifest = grader.manifest
    heads = [(manifest.grader, manifest.grades), *((t.model, t.labels) for t in manifest.traits)]
    suited = [(model, labels) for model, labels in heads if set(data.grades) <= set(labels)]
    of_varieties = bool(data.photos) and set(data.varieties) <= set(manifest.varieties)
    if data.layout == "classes" and not (suited or of_varieties):
        raise InputError(
            f"No model of the bundle knows all the folders of {data.root}: "
            f"{', '.join(data.grades)}. Its grades are {', '.join(manifest.grades)}."
        )
    if any(item.complete for item in data.boxed.items):
        yield finding.on_boxed_photos(grader, data)
    if of_varieties:
        yield classifying.varieties(grader, data)
        if grader.judge.varieties.references:
            yield matching.gallery(grader, data)
    if data.layout == "classes":
        yield from (classifying.head(grader, data, model, labels) for model, labels in suited)
    elif data.layout == "catalogue":
        yield finding.on_composites(grader, data)
        yield from finding.single_fruit(grader, data)
        if data.grades == manifest.grades:
            yield from transfer.restaged(grader, data)
            yield transfer.unseen_defects(grader, data)
