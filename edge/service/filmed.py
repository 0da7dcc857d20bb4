"""The fruit in a video of the belt, each once. Nothing is recorded or sorted."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edge.camera.sources import open_source
from edge.grading.grader import Grader
from edge.lots.active import ActiveLot
from edge.recipes import Recipe
from edge.runtime.runner import CALLERS
from edge.service.steps import Steps
from edge.settings.config import Config
from edge.types import Decision


def fruit_in_video(grader: Grader, config: Config, video: Path) -> Iterator[Decision]:
    lot = ActiveLot(0, Recipe(name="by-grade"))
    with ThreadPoolExecutor(CALLERS) as helper:
        steps = Steps(grader, config, lambda: 0, helper, live=False)
        for frame in open_source(str(video), config.camera).frames:
            yield from (one.decision for one in steps.decide(steps.belt.follow(frame), lot))
        yield from (one.decision for one in steps.finish(lot))
