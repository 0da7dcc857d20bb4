"""Shows views to the classifiers, in one batch for each."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from edge.inspection.clarity import fault_in_view
from edge.inspection.skin import skin_of
from edge.media.pictures import resized
from edge.runtime.manifest import Manifest
from edge.runtime.runner import Runner
from edge.types import Evidence, Floats, Picture, View

# Compression leaves a grey picture's channels a few levels apart.
MIN_CHROMA = 8


class Inspector:
    def __init__(self, manifest: Manifest, runners: Mapping[str, Runner]) -> None:
        self._runners, self._skin = runners, manifest.skin.name if manifest.skin else None
        self._sides_px = {model.name: model.side_px for model in manifest.models if model.side_px}
        self.side_px = max(self._sides_px.values())
        mirrors = manifest.calibration.profile == "paper"
        self._mirrored = {member.name for member in manifest.members if mirrors}

    def inspect(self, views: Sequence[View], models: Collection[str]) -> list[Evidence]:
        return self.inspect_each(views, [models] * len(views))

    def inspect_each(
        self, views: Sequence[View], wanted: Sequence[Collection[str]]
    ) -> list[Evidence]:
        return self.extend(
            [Evidence(v, _has_colour(v.crop_bgr), {}, fault_in_view(v.crop_bgr)) for v in views],
            wanted,
        )

    def extend(
        self, evidence: Sequence[Evidence], wanted: Sequence[Collection[str]]
    ) -> list[Evidence]:
        """Adds to each view what the models wanted for it say, unless they have said it."""
        outputs = [dict(seen.outputs) for seen in evidence]
        for name in self._sides_px:
            due = [i for i, names in enumerate(wanted) if name in names and name not in outputs[i]]
            said = self._run(name, [evidence[index].view for index in due]) if due else {}
            for row, index in enumerate(due):
                outputs[index][name] = {key: values[row] for key, values in said.items()}
        return [self._with(seen, said) for seen, said in zip(evidence, outputs, strict=True)]

    def _with(self, seen: Evidence, outputs: Mapping[str, Mapping[str, Floats]]) -> Evidence:
        if self._skin and self._skin in outputs.keys() - seen.outputs.keys():
            seen = replace(seen, skin=skin_of(seen.view, outputs[self._skin]["masks"]))
        return replace(seen, outputs=outputs)

    def _run(self, name: str, views: Sequence[View]) -> dict[str, Floats]:
        side = self._sides_px[name]
        crops = np.stack([resized(view.crop_bgr, side, side) for view in views])
        if name not in self._mirrored:
            return self._runners[name].run(crops)
        both = self._runners[name].run(np.concatenate([crops, crops[:, :, ::-1]]))
        return {key: (rows[: len(views)] + rows[len(views) :]) / 2 for key, rows in both.items()}


def _has_colour(crop_bgr: Picture) -> bool:
    return bool((np.ptp(crop_bgr[::8, ::8], axis=2) >= MIN_CHROMA).mean() > 0.05)
