"""Shows views to the variety members and the grade model, a batch at a time."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from edge.errors import BundleError
from edge.manifest import Manifest, Model
from edge.pictures import resized
from edge.runtime.runner import Runner
from edge.types import Evidence, Floats, Picture, View
from edge.vision.views import whole_view

# Compression leaves a grey picture's channels a few levels apart.
MIN_CHROMA = 8


class Inspector:
    def __init__(self, manifest: Manifest, runners: Mapping[str, Runner]) -> None:
        self._manifest, self._runners = manifest, runners
        self.side_px = max(model.side_px or 0 for model in manifest.models)
        # A first run, which also takes the slow one off the first fruit.
        blank = whole_view(np.zeros((1, 1, 3), np.uint8), self.side_px)
        (seen,) = self.inspect([blank])
        varieties, grades = len(manifest.varieties), len(manifest.grades)
        if (seen.member_logits.shape[1], len(seen.grade_logits)) != (varieties, grades):
            raise BundleError(
                f"The manifest names {varieties} varieties and {grades} grades, which is not "
                "what its models know. Make the bundle again with edge-export."
            )

    def inspect(self, views: Sequence[View]) -> list[Evidence]:
        if not views:
            return []
        members = [self._run(model, views) for model in self._manifest.members]
        graded = self._run(self._manifest.grader, views)
        member_logits = np.stack([member["logits"] for member in members], axis=1)
        fruit_logits = np.mean([member["fruit_logit"] for member in members], axis=0)
        side = math.isqrt(graded["heat"].shape[1])
        return [
            Evidence(
                view,
                member_logits[index],
                0.5 + 0.5 * math.tanh(fruit_logits[index] / 2),
                graded["logits"][index],
                graded["heat"][index].reshape(side, side),
                _has_colour(view.crop_bgr),
            )
            for index, view in enumerate(views)
        ]

    def _run(self, model: Model, views: Sequence[View]) -> dict[str, Floats]:
        side = model.side_px or self.side_px
        crops = np.stack([resized(view.crop_bgr, side, side) for view in views])
        return self._runners[model.name].run(crops)


def _has_colour(crop_bgr: Picture) -> bool:
    return bool((np.ptp(crop_bgr[::8, ::8], axis=2) >= MIN_CHROMA).mean() > 0.05)
