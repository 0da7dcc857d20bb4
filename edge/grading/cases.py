"""What is put to the arbiter about a fruit, from a belt or from a photo."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager

from edge.grading.grader import Grader
from edge.language.arbiter import Arbiter, endpoint
from edge.language.ledger import Ledger
from edge.language.question import Case
from edge.media.pictures import as_jpeg
from edge.settings.config import Config
from edge.store.records import state_folder
from edge.types import Evidence, LotTerms

log = logging.getLogger(__name__)


def case_of(grader: Grader, evidence: list[Evidence], terms: LotTerms) -> Case:
    best = max((seen.view for seen in evidence), key=lambda view: view.score)
    return Case(
        uuid.uuid4().hex, as_jpeg(best.crop_bgr), grader.judge.varieties.candidates(evidence, terms)
    )


@contextmanager
def open_arbiter(config: Config) -> Iterator[Arbiter | None]:
    if not (base_url := endpoint(config.arbiter)):
        yield None
        return
    with (
        closing(Ledger(state_folder(config.state))) as ledger,
        closing(Arbiter(config.arbiter, base_url, ledger)) as arbiter,
    ):
        log.info("Pictures of unsure fruit go to %s at %s.", config.arbiter.model, base_url)
        yield arbiter
