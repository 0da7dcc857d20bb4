"""Looks at a belt or a video of it, without recording or sorting anything."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from edge.belt.alignment import Alignment
from edge.camera.merging import merged
from edge.camera.sources import open_source
from edge.errors import InputError
from edge.grading.grader import Grader
from edge.lots.active import ActiveLot
from edge.recipes import Recipe
from edge.runtime.runner import CALLERS
from edge.service.opening import sources_of
from edge.service.steps import Steps
from edge.settings.config import Config
from edge.system.health import Health
from edge.types import Decision

NO_LOT = ActiveLot(0, Recipe(name="by-grade"))
# A camera's place is taken once so many fruit bear it out. A live line is given so many to do it.
ENOUGH_FRUIT, MOST_FRUIT = 15, 400


def fruit_in_video(grader: Grader, config: Config, video: Path) -> Iterator[Decision]:
    """Each fruit once."""
    with ThreadPoolExecutor(CALLERS) as helper:
        steps = Steps(
            grader, config.model_copy(update={"source": str(video)}), lambda: 0, helper, live=False
        )
        for frame in open_source(str(video), config.camera).frames:
            yield from (one.decision for one in steps.decide(steps.follow(frame), NO_LOT))
        yield from (one.decision for one in steps.finish(NO_LOT))


def alignments_in(grader: Grader, config: Config) -> dict[int, Alignment]:
    """Where the further cameras stand, by their numbers from 0."""
    sources, fruit = sources_of(config), 0
    feed = merged(sources, config.mounted, Health(), threading.Event())
    with ThreadPoolExecutor(CALLERS) as helper, closing(feed):
        steps = Steps(grader, config, lambda: 0, helper, live=sources[0].live)
        for frame in (frame for _, frame in feed if frame):
            before, fruit = fruit, fruit + len(steps.decide(steps.follow(frame), NO_LOT))
            if fruit > MOST_FRUIT:
                break
            if fruit // ENOUGH_FRUIT > before // ENOUGH_FRUIT:
                with suppress(InputError):
                    found = steps.passings.alignments()
                    if all(one.fruit >= ENOUGH_FRUIT for one in found.values()):
                        return found
    return steps.passings.alignments()
