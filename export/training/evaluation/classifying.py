"""Scores the classifiers on photos taken whole."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from edge.grading.grader import Grader
from edge.inspection.views import whole_view
from edge.media.pictures import resized
from edge.runtime.manifest import Model
from edge.system.terminal import progress
from edge.types import Picture, View
from export.training.datasets import Data
from export.training.evaluation.scores import Answer, Result, classification_figures, share
from export.training.items import photo

THUMBNAIL_PX = 128


def thumbnail(crop_bgr: Picture) -> Picture:
    return resized(crop_bgr, THUMBNAIL_PX, THUMBNAIL_PX)


def varieties(grader: Grader, data: Data) -> Result:
    """Accuracy is the fusion's. What the gallery then makes of routed fruit stands beside it."""
    judge, manifest = grader.judge.varieties, grader.manifest
    answers, by_gallery, gmacs, by_member = [], [], [], defaultdict(list)
    passes = 2 if manifest.calibration.profile == "paper" else 1
    for item in progress(data.photos.items, "Varieties"):
        view, truth = whole_view(photo(item.path), grader.inspector.side_px), item.varieties[0]
        (evidence,) = grader.examined([grader.inspector.inspect([view], judge.first_models)], judge)
        fused, final = judge.classified(evidence), judge.identify(evidence)
        small, routed = thumbnail(view.crop_bgr), fused.route != "direct"
        answers.append(
            Answer(str(item.path), small, truth, fused.variety, fused.confidence, routed)
        )
        by_gallery += [final.variety == truth] if final.route == "gallery" else []
        asked = [member for member in manifest.members if member.name in evidence[0].outputs]
        gmacs.append(passes * sum(member.gmacs for member in asked))
        for member in asked:
            said = manifest.varieties[evidence[0].outputs[member.name]["logits"].argmax()]
            by_member[member.name].append(said == truth)
    figures = {
        "gmacs_a_view": round(float(np.mean(gmacs)), 2),
        "settled_by_gallery": len(by_gallery),
        "gallery_accuracy": share(by_gallery),
        "members": {
            name: {"asked": round(len(hits) / len(answers), 3), "accuracy": share(hits)}
            for name, hits in by_member.items()
        },
    }
    return Result(f"variety: {data.root}", classification_figures(answers) | figures, answers)


def head_answer(
    grader: Grader, model: Model, labels: Sequence[str], view: View, source: str, truth: str
) -> Answer:
    evidence = grader.inspector.inspect([view], [model.name])
    (probabilities,) = grader.judge.probabilities(model.name, evidence)
    said, confidence = labels[probabilities.argmax()], float(probabilities.max())
    routed = confidence < grader.judge.calibration.heads[model.name].min_confidence
    return Answer(source, thumbnail(view.crop_bgr), truth, said, confidence, routed)


def head(grader: Grader, data: Data, model: Model, labels: Sequence[str]) -> Result:
    answers = []
    for item in progress(data.photos.items, model.name):
        view = whole_view(photo(item.path), grader.inspector.side_px)
        answers.append(head_answer(grader, model, labels, view, str(item.path), item.grades[0]))
    return Result(f"{model.name}: {data.root}", classification_figures(answers), answers)
