"""A few pictures that travel with each model, beside what its source made of them."""

from __future__ import annotations

import numpy as np

from edge.decision.fusion import sigmoid, softmax
from edge.files import packed, unpacked
from edge.media.pictures import resized
from edge.parity.agreement import same_decisions
from edge.parity.samples import GATE_CROPS, simulated_samples
from edge.runtime.runner import INPUT, Runner
from edge.types import Picture

CROPS, STORED_SIDE_PX = 3, 96


def _stored_pictures(side_px: int | None, count: int = CROPS) -> Picture:
    samples = simulated_samples()
    if side_px is None:
        return samples.frames[1][None, :160, :256]
    return np.stack([resized(c, STORED_SIDE_PX, STORED_SIDE_PX) for c in samples.crops[:count]])


def _as_input(stored: Picture, side_px: int | None) -> Picture:
    if side_px is None:
        return np.ascontiguousarray(stored)
    return np.stack([resized(picture, side_px, side_px) for picture in stored])


def known_pictures(side_px: int | None) -> Picture:
    return _as_input(_stored_pictures(side_px), side_px)


def record_known(source: Runner, side_px: int | None) -> bytes:
    """The pictures are stored too, since another release may draw them otherwise."""
    said = source.run(known_pictures(side_px))
    # Masks are large, and no check looks at their last digits.
    coarse = {"masks": said["masks"].astype(np.float16)} if "masks" in said else {}
    return packed({INPUT: _stored_pictures(side_px)} | said | coarse)


def record_clearest_known(source: Runner, side_px: int) -> bytes:
    """Known pictures without a near tie, which each CPU's 8-bit products would move otherwise."""
    stored = _stored_pictures(side_px, GATE_CROPS)
    said = source.run(_as_input(stored, side_px))
    odds = [np.abs(rows) for name, rows in said.items() if name.endswith("_logit")]
    clarity = np.min([softmax(said["logits"]).max(axis=1), *map(sigmoid, odds)], axis=0)
    ranked = np.argsort(-clarity)
    # Of different labels, so that a model which says one thing of everything is caught.
    firsts = np.unique(said["logits"].argmax(axis=1)[ranked], return_index=True)[1]
    chosen = ranked[np.sort(firsts)[:CROPS]]
    return packed({INPUT: stored[chosen]} | {name: rows[chosen] for name, rows in said.items()})


def repeats_known(runner: Runner, side_px: int | None, record: bytes) -> bool:
    expected = unpacked(record)
    pictures = _as_input(expected.pop(INPUT), side_px)
    return bool(same_decisions(pictures, expected, runner.run(pictures)).all())
