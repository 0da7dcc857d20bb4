"""The way from pictures to decisions, through a bundle's models."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from edge.decision.gallery import References
from edge.decision.judge import Judge
from edge.decision.variety import VarietyJudge
from edge.inspection.detection import FruitDetector, unnested
from edge.inspection.inspector import Inspector
from edge.inspection.views import cut_view, whole_view
from edge.parity.startup import prove
from edge.runtime.backends import backend_name, open_runners
from edge.runtime.manifest import Manifest
from edge.settings.config import Config, DetectorConfig
from edge.standard.choice import open_bundle
from edge.store.records import state_folder
from edge.types import UNDECLARED, Decision, Doubt, Evidence, LotTerms, Picture, View

FRUIT_WITHOUT_A_BOX = 0.95


@dataclass(frozen=True)
class Grader:
    """A bundle's models, ready to run."""

    manifest: Manifest
    detector: FruitDetector
    inspector: Inspector
    judge: Judge
    # How many of a fruit's views on a belt always serve its variety.
    variety_views: int = 1
    photo_limits: DetectorConfig = field(default_factory=DetectorConfig)
    # For records and messages: which bundle this is, and what runs it.
    fingerprint: str = ""
    backend: str = ""

    def next_looks(self, fruit: Sequence[tuple[list[Evidence], View]]) -> list[Evidence]:
        """Takes what has been seen of each fruit, and its new view."""
        always = self.variety_views
        wanted = [
            self.judge.first_models if len(seen) < always else self.judge.later_models(seen)
            for seen, _ in fruit
        ]
        looks = self.inspector.inspect_each([view for _, view in fruit], wanted)
        if self.judge.calibration.cascade and always == 1:
            # Heavy members see the first view now, and not every view when the decision is due.
            new = [index for index, (seen, _) in enumerate(fruit) if not seen]
            examined = self.examined([[looks[index]] for index in new], self.judge.varieties)
            for index, (look,) in zip(new, examined, strict=True):
                looks[index] = look
        return looks

    def first_look(self, views: Sequence[View]) -> list[Evidence]:
        return self.inspector.inspect(views, self.judge.first_models)

    def examined(
        self, fruit: Sequence[list[Evidence]], judge: Judge | VarietyJudge | None = None
    ) -> list[list[Evidence]]:
        """Asks further models about each fruit for as long as the judge wants them."""
        while any(wanted := [(judge or self.judge).wanted(evidence) for evidence in fruit]):
            views = [seen for evidence in fruit for seen in evidence]
            models = [
                names for names, evidence in zip(wanted, fruit, strict=True) for _ in evidence
            ]
            extended = iter(self.inspector.extend(views, models))
            fruit = [list(islice(extended, len(evidence))) for evidence in fruit]
        return list(fruit)

    def decide(
        self,
        evidence: list[Evidence],
        doubts: Iterable[Doubt] = (),
        terms: LotTerms = UNDECLARED,
        verdict: str | None = None,
    ) -> Decision:
        """The lot or the arbiter may give it a variety whose traits are yet to be judged."""
        if (verdict or terms.declared) and self.manifest.traits:
            variety = self.judge.varieties.identify(evidence, terms, verdict).variety
            evidence = self.inspector.extend(
                evidence, [self.judge.trait_models(variety)] * len(evidence)
            )
        return self.judge.decide(evidence, doubts, terms, verdict)

    def grade_photo(self, image_bgr: Picture) -> list[Decision]:
        return list(map(self.decide, self.examine_photo(image_bgr)))

    def grade_whole(self, image_bgr: Picture) -> Decision:
        return self.decide(self.examine_whole(image_bgr))

    def examine_photo(self, image_bgr: Picture) -> list[list[Evidence]]:
        limits = self.photo_limits
        found = self.detector.in_photo(image_bgr)
        views = [
            cut_view(image_bgr, box, float(score), self.inspector.side_px)
            for box, score in zip(found.boxes_xyxy, found.scores, strict=True)
        ]
        evidence = self.first_look(views)
        beliefs = np.array([self.judge.belief([seen]) for seen in evidence])
        # Beside a clear fruit, a much weaker box is nearly always clutter.
        enough = max(limits.photo_min_belief, beliefs.max(initial=0) - limits.photo_belief_spread)
        believed = np.flatnonzero(beliefs >= enough)
        fruit = [[evidence[index]] for index in believed[unnested(found[believed])]]
        return self.examined(fruit or self._fruit_without_a_box(image_bgr))

    def _fruit_without_a_box(self, image_bgr: Picture) -> list[list[Evidence]]:
        """The detector misses a collapsed fruit or a bunch, which a bundle with kinds may know."""
        if not self.manifest.kinds:
            return []
        evidence = self.first_look(
            [replace(whole_view(image_bgr, self.inspector.side_px), score=0)]
        )
        is_fruit = self.judge.varieties.fruit_probability(evidence) >= FRUIT_WITHOUT_A_BOX
        return [evidence] if is_fruit else []

    def examine_whole(self, image_bgr: Picture) -> list[Evidence]:
        view = whole_view(image_bgr, self.inspector.side_px)
        return self.examined([self.first_look([view])])[0]


@contextmanager
def open_grader(config: Config) -> Iterator[Grader]:
    """Yields only once the bundle has proved itself on this machine."""
    bundle = open_bundle(config)
    manifest, gallery = bundle.manifest, bundle.manifest.gallery
    references = References.from_file(bundle.read(gallery.references)) if gallery else None
    with open_runners(bundle, config) as runners:
        prove(bundle, runners, state_folder(config.state))
        yield Grader(
            manifest,
            FruitDetector(runners[manifest.detector.name], config.detector),
            Inspector(manifest, runners),
            Judge(manifest, config, references),
            config.belt.variety_views,
            config.detector,
            bundle.fingerprint,
            backend_name(bundle, config),
        )
